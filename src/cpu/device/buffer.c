#include "cpu/device/addresses.h"
#include "cpu/device/context.h"

enum { JUNK_BYTE = 0xCD };

CUresult cpu_cuMemAlloc(CUdeviceptr *address, size_t size) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!address || size == 0) return CUDA_ERROR_INVALID_VALUE;
    allocation *buffer = allocation_create(ALLOCATION_BUFFER, size);
    if (!buffer) return CUDA_ERROR_OUT_OF_MEMORY;
    if (cpu_personality.unkind) memset(buffer->region.host, JUNK_BYTE, size);
    uint64_t start = addresses_reserve(size, ALLOCATION_ALIGNMENT, WIDE_ADDRESS_GAP);
    if (!memory_map_add(&context->memory, buffer, start)) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = start;
    return CUDA_SUCCESS;
}

/* Never waits. Queued work that comes to the buffer later finds it gone, and faults. */
CUresult cpu_cuMemFree(CUdeviceptr address) {
    CUcontext context;
    CUresult result = cpu_current_context(&context);
    if (result) return result;
    result = cpu_fault(context);
    free_outcome outcome = memory_map_free(&context->memory, address, ALLOCATION_BUFFER);
    if (outcome == FREE_DONE_UNDER_A_USER && cpu_personality.unkind)
        cpu_raise_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS, "a buffer was freed while in use");
    return !result && outcome == FREE_REFUSED ? CUDA_ERROR_INVALID_VALUE : result;
}

CUresult cpu_cuMemGetInfo(size_t *available, size_t *total) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!available || !total) return CUDA_ERROR_INVALID_VALUE;
    *total = (size_t)cpu_total_memory();
    *available = *total - (size_t)allocation_bytes_in_use();
    return CUDA_SUCCESS;
}
