#include "api/pool.h"

#include "api/stream.h"

/* The pool keeps up to this share of the device's memory for reuse. The driver's default is to
 * give all of it back at every wait. */
enum { KEPT_SHARE = 8 };

static CUresult create_pool(const context *owner, CUmemoryPool *out) {
    const driver_table *driver = owner->device.driver;
    int supported = 0;
    CUresult result = driver->cuDeviceGetAttribute(
        &supported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, owner->device.handle);
    if (result != CUDA_SUCCESS) return result;
    if (!supported) return CUDA_ERROR_NOT_SUPPORTED;

    const CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, owner->device.handle}};
    result = driver->cuMemPoolCreate(out, &properties);
    if (result != CUDA_SUCCESS) return result;
    uint64_t kept = owner->limits.memory / KEPT_SHARE;
    result = driver->cuMemPoolSetAttribute(*out, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
    if (result != CUDA_SUCCESS) driver->cuMemPoolDestroy(*out);
    return result;
}

static CUresult open_pool(context *owner) {
    if (owner->pool.handle) return CUDA_SUCCESS;
    CUmemoryPool made, none = NULL;
    CUresult result = create_pool(owner, &made);
    if (result == CUDA_SUCCESS && !atomic_compare_exchange_strong(&owner->pool.handle, &none, made))
        owner->device.driver->cuMemPoolDestroy(made);
    return result;
}

static CUresult allocate_and_mark(const stream *home, size_t size, CUevent birth,
                                  CUdeviceptr *address) {
    context *owner = home->base.context;
    const driver_table *driver = owner->device.driver;
    CUresult result =
        driver->cuMemAllocFromPoolAsync(address, size, owner->pool.handle, home->handle);
    if (result != CUDA_SUCCESS) return result;
    result = driver->cuEventRecord(birth, home->handle);
    if (result != CUDA_SUCCESS && driver->cuMemFreeAsync(*address, home->handle) != CUDA_SUCCESS) {
        driver->cuStreamSynchronize(home->handle);
        driver->cuMemFree(*address);
    }
    return result;
}

CUresult pool_allocate(stream *home, size_t size, pool_ticket *ticket, CUdeviceptr *address) {
    context *owner = home->base.context;
    const driver_table *driver = owner->device.driver;
    CUresult result = stream_check_uncaptured(home);
    if (result == CUDA_SUCCESS) result = open_pool(owner);
    if (result == CUDA_SUCCESS)
        result = driver->cuEventCreate(&ticket->birth, CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS) return result;
    result = allocate_and_mark(home, size, ticket->birth, address);
    if (result != CUDA_SUCCESS) driver->cuEventDestroy(ticket->birth);
    ticket->home = stream_id(home);
    return result;
}

/* Until its stream gets there, the memory may still be an earlier buffer's. */
CUresult pool_admit(pool_ticket *ticket, const stream *user) {
    if (stream_id(user) == ticket->home) return CUDA_SUCCESS;
    ticket->has_left_home = true;
    if (ticket->is_born) return CUDA_SUCCESS;
    const driver_table *driver = user->base.context->device.driver;
    CUresult result = driver->cuEventQuery(ticket->birth);
    if (result == CUDA_SUCCESS) ticket->is_born = true;
    if (result != CUDA_ERROR_NOT_READY) return result;
    return driver->cuStreamWaitEvent(user->handle, ticket->birth, 0);
}

static bool queue_free(stream *home, CUdeviceptr address) {
    context *owner = home->base.context;
    if (!stream_pass_gate(home)) return false;
    bool queued = stream_check_uncaptured(home) == CUDA_SUCCESS &&
                  owner->device.driver->cuMemFreeAsync(address, home->handle) == CUDA_SUCCESS;
    stream_leave_gate(home);
    if (queued) owner->pool.has_queued_frees = true;
    return queued;
}

bool pool_free_at_home(context *owner, const pool_ticket *ticket, CUdeviceptr address) {
    object *home = ticket->has_left_home ? NULL : handle_acquire(ticket->home, HANDLE_STREAM);
    if (!home) return false;
    bool freed = false;
    if (context_enter(owner, NULL) == CUDRV_OK) {
        freed = queue_free((stream *)home, address);
        if (freed) owner->device.driver->cuEventDestroy(ticket->birth);
        context_leave(owner);
    }
    object_release(home);
    return freed;
}

CUresult pool_trim(context *owner) {
    CUmemoryPool pool = owner->pool.handle;
    return pool ? owner->device.driver->cuMemPoolTrimTo(pool, 0) : CUDA_SUCCESS;
}

void pool_close(context *owner) {
    if (owner->pool.handle) owner->device.driver->cuMemPoolDestroy(owner->pool.handle);
}
