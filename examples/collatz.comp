#version 460
// Counts each number's steps to 1. Neighbours take very different numbers of steps, so most lanes sit idle.
layout(local_size_x = 32) in;
layout(binding = 0) writeonly buffer Steps { uint steps[]; };
layout(push_constant) uniform Settings { uint first; };

void main() {
    uint value = first + gl_GlobalInvocationID.x;
    uint count = 0;
    while (value > 1) {
        value = value % 2 == 0 ? value / 2 : 3 * value + 1;
        count++;
    }
    steps[gl_GlobalInvocationID.x] = count;
}
