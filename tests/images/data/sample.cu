// Parameters of each size, launch bounds, and variables in both spaces.
struct triple {
    float x, y, z;
};

__device__ unsigned counter = 7;
__constant__ float weights[4] = {1, 2, 3, 4};

extern "C" __global__ void scale(float *data, float factor, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) data[i] *= factor * weights[i % 4];
}

extern "C" __global__ void __launch_bounds__(128)
    mixed(char a, short b, triple c, double d, unsigned *sum) {
    *sum = a + b + c.z + d + counter;
}

extern "C" __global__ void nothing() {}
