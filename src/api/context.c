#include "api/context.h"

#include <stdlib.h>

/* Failures are passed over from here on: after a fault, or once the driver has shut down at
 * exit, every call fails, and all that is left is to let go. */
static void release_contents(context *self) {
    const driver_table *driver = self->device.driver;
    bool current = driver->cuCtxPushCurrent(self->handle) == CUDA_SUCCESS;
    if (self->stream) driver->cuStreamSynchronize(self->stream);
    collect_through(self, self->garbage.retired);
    if (self->garbage.fence) driver->cuEventDestroy(self->garbage.fence);
    if (self->stream) driver->cuStreamDestroy(self->stream);
    if (current) context_leave(self);
}

static void finish_context(object *base) {
    context *self = base->context;
    if (self->handle) {
        release_contents(self);
        if (self->device.extras)
            self->device.extras->context_destroy(self->handle);
        else
            self->device.driver->cuDevicePrimaryCtxRelease(self->device.handle);
    }
    os_mutex_destroy(&self->garbage.disposing);
    os_mutex_destroy(&self->lock);
    free(self);
}

static const object_methods context_methods = {HANDLE_CONTEXT, finish_context, NULL};

/* Outputs go through locals, as a call that fails may leave anything in them. */
static CUresult create_stream_and_fence(context *self) {
    const driver_table *driver = self->device.driver;
    CUstream stream;
    CUresult result = driver->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result != CUDA_SUCCESS) return result;
    self->stream = stream;
    CUevent fence;
    result = driver->cuEventCreate(&fence, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS) self->garbage.fence = fence;
    return result;
}

static CUresult attach_to_device(context *self) {
    const device *on = &self->device;
    CUresult result = device_read_limits(on, &self->limits);
    if (result != CUDA_SUCCESS) return result;
    CUcontext handle;
    result = on->extras ? on->extras->context_create(&handle)
                        : on->driver->cuDevicePrimaryCtxRetain(&handle, on->handle);
    if (result != CUDA_SUCCESS) return result;
    self->handle = handle;
    result = on->driver->cuCtxPushCurrent(handle);
    if (result != CUDA_SUCCESS) return result;
    result = create_stream_and_fence(self);
    context_leave(self);
    return result;
}

static cudrv_status open_context(int32_t ordinal, const cudrv_error *fallback_reason,
                                 cudrv_context *out, cudrv_error *error) {
    device found;
    cudrv_status status = device_find(ordinal, &found, error);
    if (status != CUDRV_OK) return status;
    context *self = calloc(1, sizeof *self);
    if (!self) return fail_host_memory(error, "a context");
    self->base = (object){.methods = &context_methods, .context = self};
    self->device = found;
    self->fork_generation = os_fork_generation();
    if (fallback_reason) self->fallback_reason = *fallback_reason;
    os_mutex_init(&self->lock);
    os_mutex_init(&self->garbage.disposing);

    CUresult result = attach_to_device(self);
    if (result == CUDA_SUCCESS) return object_publish(&self->base, NULL, &out->id, error);
    finish_context(&self->base);
    return device_fail(&found, result, "opening a context", error);
}

static cudrv_status open_with_fallback(int32_t ordinal, cudrv_context *out, cudrv_error *error) {
    cudrv_error reason = {0};
    if (open_context(ordinal, NULL, out, &reason) == CUDRV_OK) return CUDRV_OK;
    cudrv_status status = open_context(CUDRV_DEVICE_CPU, &reason, out, error);
    if (status != CUDRV_OK) error_add(error, "\nThe CPU was tried because of: %s", reason.message);
    return status;
}

cudrv_status cudrv_context_create(int32_t ordinal, uint32_t flags, cudrv_context *out,
                                  cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    out->id = 0;
    if (flags & ~(uint32_t)CUDRV_CPU_FALLBACK)
        return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                    "unknown flags 0x%x for a context; the only one is CUDRV_CPU_FALLBACK (1)",
                    flags);
#if CUDRV_CPU
    const bool may_fall_back = (flags & CUDRV_CPU_FALLBACK) && ordinal >= 0;
#else
    const bool may_fall_back = false;
#endif
    return may_fall_back ? open_with_fallback(ordinal, out, error)
                         : open_context(ordinal, NULL, out, error);
}

cudrv_status cudrv_context_device(cudrv_context handle, int32_t *out, cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    *out = 0;
    context *self = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    *out = self->device.ordinal;
    object_release(&self->base);
    return CUDRV_OK;
}

cudrv_status cudrv_context_fallback_reason(cudrv_context handle, cudrv_error *out,
                                           cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    *out = (cudrv_error){0};
    context *self = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    *out = self->fallback_reason;
    object_release(&self->base);
    return CUDRV_OK;
}

cudrv_status cudrv_context_set_time_limit(cudrv_context handle, uint64_t milliseconds,
                                          cudrv_error *error) {
    context *self = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = CUDRV_OK;
    if (self->device.extras)
        self->device.extras->set_time_limit(self->handle, milliseconds);
    else if (milliseconds != 0)
        status =
            fail(error, CUDRV_ERR_UNSUPPORTED,
                 "a GPU cannot stop a running kernel, so only the CPU device has a time limit");
    object_release(&self->base);
    return status;
}

static cudrv_status synchronize(context *self, cudrv_error *error) {
    cudrv_status status = context_enter(self, error);
    if (status != CUDRV_OK) return status;
    CUresult result = context_wait(self);
    context_leave(self);
    return context_check(self, result, "waiting for queued work", error);
}

cudrv_status cudrv_context_sync(cudrv_context handle, cudrv_error *error) {
    context *self = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = synchronize(self, error);
    object_release(&self->base);
    return status;
}

cudrv_status cudrv_context_destroy(cudrv_context handle, cudrv_error *error) {
    context *self = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = object_kill(&self->base, error);
    if (self->device.extras)
        self->device.extras->context_cancel(self->handle);
    else
        synchronize(self, NULL);
    object_release(&self->base);
    return status;
}
