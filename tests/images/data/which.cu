// The signature tells which of a fatbin's entries was read. The first parameter has as many bytes
// as the architecture's number, and the second is an integer only in PTX.
struct tag {
    char bytes[__CUDA_ARCH__ / 10];
};

extern "C" __global__ void which(tag, int) {}
