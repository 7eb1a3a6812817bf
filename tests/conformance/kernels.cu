// Rebuild kernels.ptx with: nvcc -ptx -arch=sm_75 kernels.cu
#include <cooperative_groups.h>

struct gate_flags {
    unsigned open, reached, gave_up;
};

// Runs until the host opens the gate. It gives up after a minute, so that a call which wrongly
// waits for it fails its test instead of hanging.
extern "C" __global__ void wait_at_gate(volatile gate_flags *flags) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    flags->reached = 1;
    __threadfence_system();
    while (!flags->open && !flags->gave_up) {
        __nanosleep(1000);
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        if (now - start > 60'000'000'000) flags->gave_up = 1;
    }
}

// Appends a decimal digit, so that the number shows which launches ran, and in what order.
extern "C" __global__ void append(unsigned *number, unsigned digit) {
    *number = *number * 10 + digit;
}

struct node {
    const node *next;
    unsigned long long value;
};

extern "C" __global__ void sum_list(node first, unsigned *sum) {
    *sum = first.value;
    for (const node *at = first.next; at; at = at->next) *sum += at->value;
}

// Each block reverses its own `count` words.
extern "C" __global__ void reverse(unsigned *words, unsigned count) {
    extern __shared__ unsigned staged[];
    words += blockIdx.x * count;
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) staged[i] = words[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) words[i] = staged[count - 1 - i];
}

// In each round, every thread takes the word of its counterpart in the next block.
extern "C" __global__ void rotate_blocks(unsigned *words, unsigned rounds) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    unsigned mine = grid.thread_rank();
    unsigned next = (mine + cooperative_groups::this_thread_block().size()) % grid.size();
    for (unsigned round = 0; round < rounds; round++) {
        unsigned taken = words[next];
        grid.sync();
        words[mine] = taken;
        grid.sync();
    }
}

__constant__ unsigned table[64];

// Needs 256 bytes of constant memory, and 1,024 of local memory for each thread.
extern "C" __global__ void look_up(unsigned *word) {
    volatile unsigned scratch[256];
    scratch[*word % 256] = table[*word % 64];
    *word = scratch[threadIdx.x % 256];
}
