// Three ways to transpose an n x n matrix, in blocks of 32 x 8 threads that each move a tile of 32 x 32.

// Reads along rows, but each lane writes to a different line of memory.
extern "C" __global__ void naive(int n, const float *in, float *out) {
    int x = blockIdx.x * 32 + threadIdx.x;
    for (int row = threadIdx.y; row < 32; row += 8) {
        int y = blockIdx.y * 32 + row;
        out[x * n + y] = in[y * n + x];
    }
}

// Turns the tile in shared memory, so that both sides go along rows.
template <int PITCH>
__device__ void through_tile(int n, const float *in, float *out) {
    __shared__ float tile[32][PITCH];
    for (int row = threadIdx.y; row < 32; row += 8)
        tile[row][threadIdx.x] = in[(blockIdx.y * 32 + row) * n + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    for (int row = threadIdx.y; row < 32; row += 8)
        out[(blockIdx.x * 32 + row) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][row];
}

// A column of this tile lies in one bank, so reading it takes 32 passes.
extern "C" __global__ void tiled(int n, const float *in, float *out) { through_tile<32>(n, in, out); }

// One spare word in each row spreads a column over all the banks.
extern "C" __global__ void padded(int n, const float *in, float *out) { through_tile<33>(n, in, out); }
