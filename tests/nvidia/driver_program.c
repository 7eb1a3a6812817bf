/* An ordinary Driver API program, built with NVIDIA's header and stub, that knows nothing of
 * cudrv. It adds vectors of the length in its second argument, in buffers that hold four. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult result) {
    const char *name;
    if (result == CUDA_SUCCESS) return;
    cuGetErrorName(result, &name);
    printf("%s\n", name);
    exit(3);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr terms, sums;
    float numbers[] = {1, 2, 3, 4};
    unsigned count = (unsigned)strtoul(argv[2], NULL, 10);
    void *params[] = {&terms, &terms, &sums, &count};
    check(cuInit(0));
    check(cuDeviceGet(&device, 0));
    check(cuCtxCreate(&context, NULL, 0, device));
    check(cuModuleLoad(&module, argv[1]));
    check(cuModuleGetFunction(&kernel, module, "vecadd"));
    check(cuMemAlloc(&terms, sizeof numbers));
    check(cuMemAlloc(&sums, sizeof numbers));
    check(cuMemcpyHtoD(terms, numbers, sizeof numbers));
    check(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, params, NULL));
    check(cuMemFree(terms));
    check(cuMemcpyDtoH(numbers, sums, sizeof numbers));
    check(cuCtxDestroy(context));
    printf("%g %g %g %g\n", numbers[0], numbers[1], numbers[2], numbers[3]);
    return 0;
}
