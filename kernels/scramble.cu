// Hashes each word in place: much arithmetic for few bytes, which is what a device is good at.
extern "C" __global__ void scramble(unsigned *words, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    unsigned word = words[i];
    for (int round = 0; round < 32; round++) word = (word ^ word >> 15) * 0x2C1B3C6D + 1;
    words[i] = word;
}
