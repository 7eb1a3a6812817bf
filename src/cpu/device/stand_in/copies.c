/* The "synchronous" copies and memsets, which cudrv itself avoids, and copies of boxes. */
#include "cpu/device/stand_in/calls.h"
#include "cpu/device/stream.h"
#include "cpu/device/transfer.h"

CUresult stand_in_finish(CUresult queued, CUstream stream) {
    return queued ? queued : cpu_cuStreamSynchronize(stream);
}

static bool is_pageable(CUdeviceptr address) {
    return cpu_cuMemGetAddressRange(NULL, NULL, address) == CUDA_ERROR_NOT_FOUND;
}

CUresult stand_in_finish_copy(CUresult queued, CUdeviceptr target, CUdeviceptr source,
                              CUstream stream) {
    bool may_return_early =
        target >= FIRST_DEVICE_ADDRESS && (source >= FIRST_DEVICE_ADDRESS || is_pageable(source));
    return cpu_personality.unkind && may_return_early ? queued : stand_in_finish(queued, stream);
}

CUresult stand_in_fill(CUdeviceptr target, size_t pitch, unsigned value, uint32_t value_size,
                       size_t width, size_t height, CUstream stream) {
    CUresult queued = cpu_fill(target, pitch, value, value_size, width, height, stream);
    return stand_in_finish_copy(queued, target, target, stream);
}

/* It is ordered against all work in both contexts. */
CUresult stand_in_copy_peer(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                            CUcontext source_context, size_t size, CUstream stream) {
    CUresult result = stand_in_synchronize(target_context);
    if (!result) result = stand_in_synchronize(source_context);
    if (!result)
        result =
            cpu_cuMemcpyPeerAsync(target, target_context, source, source_context, size, stream);
    return stand_in_finish(result, stream);
}

static bool slices_fit(size_t y, size_t z, size_t slice_rows, const CUDA_MEMCPY3D *copy) {
    if (z == 0 && copy->Depth <= 1) return true;
    return slice_rows <= UINT32_MAX && z <= INT32_MAX && copy->Depth <= INT32_MAX &&
           y <= slice_rows && copy->Height <= slice_rows - y;
}

CUresult stand_in_copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream) {
    if (!copy) return CUDA_ERROR_INVALID_VALUE;
    CUresult result = stand_in_hint(slices_fit(copy->srcY, copy->srcZ, copy->srcHeight, copy) &&
                                    slices_fit(copy->dstY, copy->dstZ, copy->dstHeight, copy));
    for (size_t z = 0; !result && z < copy->Depth; z++) {
        CUDA_MEMCPY2D slice = {.srcXInBytes = copy->srcXInBytes,
                               .srcY = (copy->srcZ + z) * copy->srcHeight + copy->srcY,
                               .srcMemoryType = copy->srcMemoryType,
                               .srcHost = copy->srcHost,
                               .srcDevice = copy->srcDevice,
                               .srcPitch = copy->srcPitch,
                               .dstXInBytes = copy->dstXInBytes,
                               .dstY = (copy->dstZ + z) * copy->dstHeight + copy->dstY,
                               .dstMemoryType = copy->dstMemoryType,
                               .dstHost = copy->dstHost,
                               .dstDevice = copy->dstDevice,
                               .dstPitch = copy->dstPitch,
                               .WidthInBytes = copy->WidthInBytes,
                               .Height = copy->Height};
        result = cpu_cuMemcpy2DAsync(&slice, stream);
    }
    return result;
}
