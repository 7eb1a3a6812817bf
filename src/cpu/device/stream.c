#include "cpu/device/context.h"

/* cuda.h's CU_STREAM_LEGACY and CU_STREAM_PER_THREAD. */
enum { LEGACY_HANDLE = 1, PER_THREAD_HANDLE = 2 };

CUresult cpu_resolve_stream(CUcontext context, CUstream *stream) {
    uintptr_t handle = (uintptr_t)*stream;
    if (handle == PER_THREAD_HANDLE) return CUDA_ERROR_NOT_SUPPORTED;
    if (handle <= LEGACY_HANDLE) *stream = &context->streams.legacy;
    bool usable = (*stream)->owner == &context->streams && !atomic_load(&(*stream)->retired);
    return usable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult find_stream(CUcontext *context, CUstream *stream) {
    CUresult result = cpu_current_context(context);
    return result ? result : cpu_resolve_stream(*context, stream);
}

CUresult cpu_cuStreamCreate(CUstream *stream, unsigned flags) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!stream || flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    *stream =
        scheduler_open_stream(&context->streams, flags ? STREAM_NON_BLOCKING : STREAM_BLOCKING);
    return *stream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cpu_cuStreamQuery(CUstream stream) {
    CUcontext context;
    CUresult result = find_stream(&context, &stream);
    return result ? result : cpu_poll(context, scheduler_milestone(stream));
}

CUresult cpu_cuStreamSynchronize(CUstream stream) {
    CUcontext context;
    CUresult result = find_stream(&context, &stream);
    if (result) return result;
    scheduler_wait(scheduler_milestone(stream));
    return cpu_fault(context);
}

CUresult cpu_cuStreamDestroy(CUstream stream) {
    CUcontext context;
    CUresult result = find_stream(&context, &stream);
    if (result) return result;
    if (stream->kind == STREAM_LEGACY) return CUDA_ERROR_INVALID_HANDLE;
    scheduler_retire_stream(stream);
    return cpu_fault(context);
}

CUresult cpu_poll(CUcontext context, milestone point) {
    bool reached = scheduler_poll(point);
    CUresult fault = cpu_fault(context);
    return fault || reached ? fault : CUDA_ERROR_NOT_READY;
}
