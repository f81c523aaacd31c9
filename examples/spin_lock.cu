// Every thread takes a lock. It ends on rtx3070, where each thread has its own program counter. On gtx480 the winner
// waits at the end of the loop for the rest of its warp, who wait for the winner: a deadlock.
__global__ void count(int *lock, volatile int *total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    *total = *total + 1;
    __threadfence();
    atomicExch(lock, 0);
}
