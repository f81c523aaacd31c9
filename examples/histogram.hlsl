// Counts values from 0 to 255: first within the group, then once into the whole.
StructuredBuffer<uint> values;
RWStructuredBuffer<uint> counts;
groupshared uint partial[256];

[numthreads(256, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint own : SV_GroupIndex) {
    partial[own] = 0;
    GroupMemoryBarrierWithGroupSync();
    InterlockedAdd(partial[values[id.x] & 255], 1);
    GroupMemoryBarrierWithGroupSync();
    if (partial[own] != 0)
        InterlockedAdd(counts[own], partial[own]);
}
