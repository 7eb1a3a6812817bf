#include "api/buffer.h"

#include "driver/result.h"

#include <inttypes.h>
#include <stdlib.h>

/* About what the smallest allocation really takes, with its records. */
enum { ALLOCATION_OVERHEAD = 512 };

static void dispose_allocation(object *base) {
    base->context->device.driver->cuMemFree(((buffer *)base)->address);
    free(base);
}

static const object_methods allocation_methods = {HANDLE_BUFFER, collector_retire,
                                                  dispose_allocation};
static const object_methods global_methods = {HANDLE_BUFFER, object_free, NULL};

cudrv_status buffer_for_global(context *owner, CUmodule module, const char *name, object **out,
                               cudrv_error *error) {
    CUdeviceptr address;
    size_t size;
    CUresult result = owner->device.driver->cuModuleGetGlobal(&address, &size, module, name);
    if (result == CUDA_ERROR_NOT_FOUND) {
        fail(error, CUDRV_ERR_NOT_FOUND,
             "the global \"%s\" is in the PTX, but the device has given it no storage", name);
        result_blame(error, result);
        return CUDRV_ERR_NOT_FOUND;
    }
    if (result != CUDA_SUCCESS) return context_check(owner, result, "finding a global", error);
    buffer *self = malloc(sizeof *self);
    if (!self) return fail_host_memory(error, "a buffer");
    *self = (buffer){{.methods = &global_methods, .context = owner}, address, size};
    *out = &self->base;
    return CUDRV_OK;
}

static CUresult allocate(context *owner, size_t size, CUdeviceptr *address) {
    const driver_table *driver = owner->device.driver;
    CUresult result = collect_before_allocating(owner, size);
    if (result == CUDA_SUCCESS) result = driver->cuMemAlloc(address, size);
    if (result != CUDA_ERROR_OUT_OF_MEMORY) return result;
    result = collect_everything(owner);
    return result == CUDA_SUCCESS ? driver->cuMemAlloc(address, size) : result;
}

static cudrv_status fail_for_room(context *owner, uint64_t size, cudrv_error *error) {
    fail(error, CUDRV_ERR_OUT_OF_MEMORY,
         "out of memory for a buffer of %" PRIu64 " bytes: the device has %" PRIu64 " in total",
         size, owner->limits.memory);
    size_t available, total;
    const driver_table *driver = owner->device.driver;
    if (driver->cuMemGetInfo && driver->cuMemGetInfo(&available, &total) == CUDA_SUCCESS)
        error_add(error, ", and reports %" PRIu64 " free", (uint64_t)available);
    result_blame(error, CUDA_ERROR_OUT_OF_MEMORY);
    return CUDRV_ERR_OUT_OF_MEMORY;
}

static cudrv_status create_inside(context *owner, uint64_t size, cudrv_buffer *out,
                                  cudrv_error *error) {
    if (size > owner->limits.memory) return fail_for_room(owner, size, error);
    buffer *self = malloc(sizeof *self);
    if (!self) return fail_host_memory(error, "a buffer");
    *self = (buffer){.base = {.methods = &allocation_methods,
                              .context = owner,
                              .weight = size + ALLOCATION_OVERHEAD},
                     .size = size};
    CUresult result = allocate(owner, (size_t)size, &self->address);
    if (result == CUDA_SUCCESS) return object_publish(&self->base, &owner->base, &out->id, error);
    free(self);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return fail_for_room(owner, size, error);
    return context_check(owner, result, "allocating a buffer", error);
}

static cudrv_status create(context *owner, uint64_t size, uint32_t flags, cudrv_buffer *out,
                           cudrv_error *error) {
    if (flags != 0)
        return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                    "unknown flags 0x%x for a buffer; pass 0 for device memory", flags);
    if (size == 0)
        return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                    "a buffer's size is 0, and must be at least 1 byte");
    cudrv_status status = context_enter(owner, error);
    if (status != CUDRV_OK) return status;
    status = create_inside(owner, size, out, error);
    context_leave(owner);
    return status;
}

cudrv_status cudrv_buffer_create(cudrv_context handle, uint64_t size, uint32_t flags,
                                 cudrv_buffer *out, cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    out->id = 0;
    context *owner = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!owner) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = create(owner, size, flags, out, error);
    object_release(&owner->base);
    return status;
}

cudrv_status cudrv_buffer_size(cudrv_buffer handle, uint64_t *out, cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    *out = 0;
    buffer *self = object_acquire(handle.id, HANDLE_BUFFER, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    *out = self->size;
    object_release(&self->base);
    return CUDRV_OK;
}

typedef struct {
    bool to_device;
    const void *source; /* one of these two, by the direction */
    void *target;
    uint64_t offset, size;
} transfer;

/* With pageable memory the driver spins inside the copy until earlier work is done, so that
 * work is slept through first. The synchronous copies are of no use: they go through the
 * default stream, and an upload may return unfinished. */
static CUresult copy_and_wait(const buffer *self, const transfer *copy) {
    context *owner = self->base.context;
    const driver_table *driver = owner->device.driver;
    CUdeviceptr address = self->address + copy->offset;
    size_t size = (size_t)copy->size;
    CUresult result = context_wait(owner);
    if (result != CUDA_SUCCESS) return result;
    result = copy->to_device
                 ? driver->cuMemcpyHtoDAsync(address, copy->source, size, owner->stream)
                 : driver->cuMemcpyDtoHAsync(copy->target, address, size, owner->stream);
    return result == CUDA_SUCCESS ? context_wait(owner) : result;
}

static cudrv_status check_and_copy(const buffer *self, const transfer *copy, cudrv_error *error) {
    if (copy->size != 0 && !copy->source && !copy->target)
        return fail_null(error, copy->to_device ? "source" : "target");
    if (copy->offset > self->size || copy->size > self->size - copy->offset)
        return fail(error, CUDRV_ERR_OUT_OF_RANGE,
                    "a %s of %" PRIu64 " bytes at offset %" PRIu64
                    " leaves the buffer, whose size is %" PRIu64 " bytes",
                    copy->to_device ? "write" : "read", copy->size, copy->offset, self->size);

    context *owner = self->base.context;
    cudrv_status status = context_enter(owner, error);
    if (status != CUDRV_OK) return status;
    CUresult result = copy->size != 0 ? copy_and_wait(self, copy) : CUDA_SUCCESS;
    context_leave(owner);
    return context_check(owner, result, copy->to_device ? "writing a buffer" : "reading a buffer",
                         error);
}

static cudrv_status run_transfer(cudrv_buffer handle, const transfer *copy, cudrv_error *error) {
    buffer *self = object_acquire(handle.id, HANDLE_BUFFER, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = check_and_copy(self, copy, error);
    object_release(&self->base);
    return status;
}

cudrv_status cudrv_buffer_write(cudrv_buffer handle, uint64_t offset, const void *source,
                                uint64_t size, cudrv_error *error) {
    transfer copy = {.to_device = true, .source = source, .offset = offset, .size = size};
    return run_transfer(handle, &copy, error);
}

cudrv_status cudrv_buffer_read(cudrv_buffer handle, uint64_t offset, void *target, uint64_t size,
                               cudrv_error *error) {
    transfer copy = {.target = target, .offset = offset, .size = size};
    return run_transfer(handle, &copy, error);
}

cudrv_status cudrv_buffer_destroy(cudrv_buffer handle, cudrv_error *error) {
    object *self = object_acquire(handle.id, HANDLE_BUFFER, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    if (self->methods != &global_methods) return object_destroy(self, error);
    object_release(self);
    return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                "this buffer is a module's global, and is destroyed only with its module");
}
