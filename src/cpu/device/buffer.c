#include "cpu/device/buffer.h"

#include "cpu/device/addresses.h"
#include "cpu/device/capture.h"
#include "cpu/device/pool.h"
#include "cpu/device/stream.h"

enum { JUNK_BYTE = 0xCD };

#define KIND(name) (1U << ALLOCATION_##name)

/* ---- Allocating --------------------------------------------------------- */

void cpu_fill_with_junk(const allocation *buffer) {
    memset(buffer->region.host, JUNK_BYTE, (size_t)buffer->region.size);
}

CUresult cpu_map_buffer(CUcontext context, allocation *buffer, CUdeviceptr *address) {
    uint64_t start =
        buffer->kind == ALLOCATION_BUFFER
            ? addresses_reserve(buffer->region.size, ALLOCATION_ALIGNMENT, WIDE_ADDRESS_GAP)
            : (uintptr_t)buffer->region.host;
    if (!memory_map_add(&context->memory, buffer, start)) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = start;
    return CUDA_SUCCESS;
}

static CUresult allocate(allocation_kind kind, size_t size, bool is_valid, CUdeviceptr *address) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (!result) result = capture_check_unsafe_call();
    if (result) return result;
    if (!is_valid || size == 0) return CUDA_ERROR_INVALID_VALUE;
    allocation *buffer = cpu_allocate(context, kind, size);
    if (!buffer) return CUDA_ERROR_OUT_OF_MEMORY;
    if (cpu_personality.unkind) cpu_fill_with_junk(buffer);
    return cpu_map_buffer(context, buffer, address);
}

CUresult cpu_cuMemAlloc(CUdeviceptr *address, size_t size) {
    return allocate(ALLOCATION_BUFFER, size, address != NULL, address);
}

CUresult cpu_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    bool is_valid = address && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(ALLOCATION_MANAGED, size, is_valid, address);
}

CUresult cpu_cuMemHostAlloc(void **host, size_t size, unsigned flags) {
    unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    CUdeviceptr address;
    CUresult result = allocate(ALLOCATION_PINNED, size, host && !(flags & ~known), &address);
    if (!result) *host = (void *)(uintptr_t)address;
    return result;
}

/* ---- Freeing ------------------------------------------------------------ */

/* NVIDIA's driver lets a program free nothing, as free does, though cuda.h does not say so. */
static bool is_harmless_null(uint64_t address) {
    return address == 0 && cpu_personality.kind;
}

/* Holds the buffer that starts at the address, if it is of one of the kinds and no other call
 * is freeing it. */
static allocation *claim(CUcontext context, uint64_t address, unsigned kinds) {
    allocation *buffer = memory_map_hold(&context->memory, address);
    if (buffer && buffer->region.address == address && (kinds >> buffer->kind & 1) &&
        !atomic_exchange(&buffer->is_claimed, true))
        return buffer;
    allocation_release(buffer);
    return NULL;
}

static void unmap(CUcontext context, const allocation *buffer) {
    free_outcome outcome = memory_map_free(&context->memory, buffer->region.address, buffer->kind);
    if (outcome == FREE_DONE_UNDER_A_USER && cpu_personality.unkind)
        cpu_raise_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS, "a buffer was freed while in use");
}

typedef struct {
    operation base;
    const allocation *buffer; /* which the map holds until this runs */
} queued_free;

static void run_free(const operation *self, const executor *on) {
    unmap(on->context, ((const queued_free *)self)->buffer);
}

/* Unmaps the buffer once `point` is reached, with the stream's thread if that is later. */
static CUresult unmap_at(milestone point, CUstream stream, const allocation *buffer) {
    if (scheduler_peek(point)) {
        unmap(stream->owner->context, buffer);
        return CUDA_SUCCESS;
    }
    queued_free *queued = malloc(sizeof *queued);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = (queued_free){{.after = point, .is_marker = true, .run = run_free}, buffer};
    return scheduler_submit(stream, &queued->base, NULL);
}

static void unmap_after_all_work(CUcontext context, const allocation *buffer) {
    milestone point = scheduler_milestone(&context->streams.whole_context);
    if (unmap_at(point, &context->streams.housekeeping, buffer) == CUDA_SUCCESS) return;
    scheduler_wait(point);
    unmap(context, buffer);
}

/* Unless the device is kind, queued work that comes to the buffer finds it gone, and faults. */
static CUresult free_now(uint64_t address, unsigned kinds) {
    CUcontext context;
    CUresult result = cpu_likely_context(&context);
    if (!result) result = capture_check_unsafe_call();
    if (result) return result;
    result = cpu_fault(context);
    if (is_harmless_null(address)) return result;
    allocation *buffer = claim(context, address, kinds);
    if (!buffer) return result ? result : CUDA_ERROR_INVALID_VALUE;
    if (cpu_personality.kind)
        unmap_after_all_work(context, buffer);
    else
        unmap(context, buffer);
    cpu_pool_take_back(context, buffer, NULL);
    allocation_release(buffer);
    return result;
}

CUresult cpu_cuMemFree(CUdeviceptr address) {
    return free_now(address, KIND(BUFFER) | KIND(MANAGED));
}

CUresult cpu_cuMemFreeHost(void *host) {
    return free_now((uintptr_t)host, KIND(PINNED));
}

CUresult cpu_cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    CUcontext context;
    CUresult result = cpu_find_stream(&context, &stream);
    if (!result) result = capture_forbid(stream);
    if (result) return result;
    if (is_harmless_null(address)) return cpu_fault(context);
    allocation *buffer = claim(context, address, KIND(BUFFER));
    if (!buffer) return CUDA_ERROR_INVALID_VALUE;
    result = unmap_at(scheduler_milestone(stream), stream, buffer);
    if (result)
        atomic_store(&buffer->is_claimed, false);
    else
        cpu_pool_take_back(context, buffer, stream);
    allocation_release(buffer);
    return result ? result : cpu_fault(context);
}

/* ---- Questions ---------------------------------------------------------- */

CUresult cpu_cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    allocation *buffer = memory_map_hold(&context->memory, (uintptr_t)host);
    bool is_valid = buffer && allocation_is_pinned(buffer) && address && flags == 0;
    allocation_release(buffer);
    if (is_valid) *address = (uintptr_t)host;
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cpu_cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    allocation *buffer = memory_map_hold(&context->memory, address);
    if (!buffer) return CUDA_ERROR_NOT_FOUND;
    if (base) *base = buffer->region.address;
    if (size) *size = (size_t)buffer->region.size;
    allocation_release(buffer);
    return CUDA_SUCCESS;
}

CUresult cpu_cuMemGetInfo(size_t *available, size_t *total) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!available || !total) return CUDA_ERROR_INVALID_VALUE;
    *total = (size_t)cpu_total_memory();
    *available = (size_t)allocation_bytes_free();
    return CUDA_SUCCESS;
}
