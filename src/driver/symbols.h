/* The Driver API functions that cudrv calls, listed once. The table, the loader, the
 * CPU device, the stand-in and the checks against NVIDIA's headers all come from it.
 *
 * X(need, name, suffix, abi, parameters)
 *   need    REQUIRED, or OPTIONAL where its absence disables one feature
 *   suffix  completes the exported name; a bare name may be an older, 32-bit function
 *   abi     the version in cudaTypedefs.h's PFN_<name>_v<abi>
 * Every function returns CUresult. Rows are only ever appended. */
#pragma once

/* clang-format off */
#define DRIVER_SYMBOLS(X) \
    X(REQUIRED, cuInit, , 2000, (unsigned flags)) \
    X(REQUIRED, cuDriverGetVersion, , 2020, (int *version)) \
    X(OPTIONAL, cuGetErrorName, , 6000, (CUresult result, const char **name)) \
    X(OPTIONAL, cuGetErrorString, , 6000, (CUresult result, const char **text)) \
    X(REQUIRED, cuDeviceGet, , 2000, (CUdevice *device, int ordinal)) \
    X(REQUIRED, cuDeviceGetCount, , 2000, (int *count)) \
    X(REQUIRED, cuDeviceGetName, , 2000, (char *name, int capacity, CUdevice device)) \
    X(REQUIRED, cuDeviceGetAttribute, , 2000, (int *value, CUdevice_attribute attribute, CUdevice device)) \
    X(REQUIRED, cuDeviceTotalMem, _v2, 3020, (size_t *bytes, CUdevice device)) \
    X(REQUIRED, cuDevicePrimaryCtxRetain, , 7000, (CUcontext *context, CUdevice device)) \
    X(REQUIRED, cuDevicePrimaryCtxRelease, _v2, 11000, (CUdevice device)) \
    X(OPTIONAL, cuCtxGetCurrent, , 4000, (CUcontext *context)) \
    X(REQUIRED, cuCtxPushCurrent, _v2, 4000, (CUcontext context)) \
    X(REQUIRED, cuCtxPopCurrent, _v2, 4000, (CUcontext *context)) \
    X(REQUIRED, cuMemAlloc, _v2, 3020, (CUdeviceptr *address, size_t size)) \
    X(REQUIRED, cuMemFree, _v2, 3020, (CUdeviceptr address)) \
    X(OPTIONAL, cuMemGetInfo, _v2, 3020, (size_t *available, size_t *total)) \
    X(REQUIRED, cuMemcpyHtoDAsync, _v2, 3020, (CUdeviceptr target, const void *source, size_t size, CUstream stream)) \
    X(REQUIRED, cuMemcpyDtoHAsync, _v2, 3020, (void *target, CUdeviceptr source, size_t size, CUstream stream)) \
    X(REQUIRED, cuModuleLoadData, , 2000, (CUmodule *module, const void *image)) \
    X(REQUIRED, cuModuleLoadDataEx, , 2010, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)) \
    X(REQUIRED, cuModuleUnload, , 2000, (CUmodule module)) \
    X(REQUIRED, cuModuleGetFunction, , 2000, (CUfunction *function, CUmodule module, const char *name)) \
    X(REQUIRED, cuModuleGetGlobal, _v2, 3020, (CUdeviceptr *address, size_t *size, CUmodule module, const char *name)) \
    X(REQUIRED, cuFuncGetAttribute, , 2020, (int *value, CUfunction_attribute attribute, CUfunction function)) \
    X(OPTIONAL, cuFuncSetAttribute, , 9000, (CUfunction function, CUfunction_attribute attribute, int value)) \
    X(REQUIRED, cuLaunchKernel, , 4000, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **params, void **extra)) \
    X(REQUIRED, cuStreamCreate, , 2000, (CUstream *stream, unsigned flags)) \
    X(REQUIRED, cuStreamQuery, , 2000, (CUstream stream)) \
    X(REQUIRED, cuStreamSynchronize, , 2000, (CUstream stream)) \
    X(REQUIRED, cuStreamDestroy, _v2, 4000, (CUstream stream)) \
    X(REQUIRED, cuEventCreate, , 2000, (CUevent *event, unsigned flags)) \
    X(REQUIRED, cuEventRecord, , 2000, (CUevent event, CUstream stream)) \
    X(REQUIRED, cuEventQuery, , 2000, (CUevent event)) \
    X(REQUIRED, cuEventSynchronize, , 2000, (CUevent event)) \
    X(REQUIRED, cuEventDestroy, _v2, 4000, (CUevent event))
/* clang-format on */
