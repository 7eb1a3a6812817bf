// Parameters past 4 KiB, and variables that are far larger than the file.
struct table {
    unsigned words[5000];
};

__device__ char heap[1 << 24];

extern "C" __global__ void look_up(unsigned *index, table given) {
    __shared__ unsigned staged[9000];
    staged[threadIdx.x] = given.words[*index];
    __syncthreads();
    *index = staged[3] + heap[*index];
}
