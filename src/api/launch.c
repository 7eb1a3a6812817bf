#include "api/arguments.h"
#include "base/numbers.h"

#include <inttypes.h>

/* A launch's extents, with the zeros that stand for 1 filled in. */
typedef struct {
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
} shape;

static shape shape_of(const cudrv_launch_config *config) {
    return (shape){{config->grid[0], MAX(config->grid[1], 1), MAX(config->grid[2], 1)},
                   {config->block[0], MAX(config->block[1], 1), MAX(config->block[2], 1)},
                   config->shared_bytes};
}

static uint64_t volume(const uint32_t extents[3]) {
    return (uint64_t)extents[0] * extents[1] * extents[2];
}

static cudrv_status check_options(const cudrv_launch_config *config, cudrv_error *error) {
    if (config->flags != 0)
        return fail(error, CUDRV_ERR_INVALID_ARGUMENT, "unknown flags 0x%x, where 0 is needed",
                    config->flags);
    if ((config->reserved[0] | config->reserved[1] | config->reserved[2]) != 0)
        return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                    "the config's reserved fields must be zero; clear it before filling it in");
    /* No call makes a stream, so none is live. */
    if (config->stream.id != 0) return object_refuse(config->stream.id, HANDLE_STREAM, error);
    return CUDRV_OK;
}

static cudrv_status check_extents(const char *what, const uint32_t extents[3],
                                  const uint32_t limits[3], cudrv_error *error) {
    for (int axis = 0; axis < 3; axis++)
        if (extents[axis] - 1 >= limits[axis])
            return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                        "%s %c is %u, and the device's limit is from 1 to %u", what, "xyz"[axis],
                        extents[axis], limits[axis]);
    return CUDRV_OK;
}

static cudrv_status refuse_threads(const uint32_t block[3], uint64_t limit, const char *whose,
                                   cudrv_error *error) {
    return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                "a block of %u x %u x %u is %" PRIu64 " threads, and %s is %" PRIu64, block[0],
                block[1], block[2], volume(block), whose, limit);
}

static cudrv_status check_block(const kernel *target, const uint32_t block[3], cudrv_error *error) {
    const uint32_t *required = target->signature->bounds.required;
    const uint32_t *maximum = target->signature->bounds.maximum;
    uint32_t device_limit = target->base.context->limits.block_threads;
    uint64_t threads = volume(block);
    if (threads > device_limit)
        return refuse_threads(block, device_limit, "the device's limit", error);
    if (required[0] != 0 && memcmp(block, required, 3 * sizeof *block) != 0)
        return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                    "the block is %u x %u x %u, and the kernel's .reqntid requires %u x %u x %u",
                    block[0], block[1], block[2], required[0], required[1], required[2]);
    if (maximum[0] != 0 && threads > volume(maximum))
        return refuse_threads(block, volume(maximum), "the kernel's .maxntid limit", error);
    if (threads > target->most_threads)
        return refuse_threads(block, target->most_threads,
                              "the limit that the kernel's registers set on this device", error);
    return CUDRV_OK;
}

static cudrv_status check_shared(const kernel *target, uint32_t dynamic, cudrv_error *error) {
    uint32_t limit = target->base.context->limits.shared_bytes;
    if ((uint64_t)dynamic + target->static_shared_bytes <= limit) return CUDRV_OK;
    return fail(error, CUDRV_ERR_INVALID_ARGUMENT,
                "%u bytes of dynamic shared memory and the kernel's %u static bytes are more than "
                "the device's limit of %u for a block",
                dynamic, target->static_shared_bytes, limit);
}

static cudrv_status check_shape(const kernel *target, const shape *size, cudrv_error *error) {
    const device_limits *limits = &target->base.context->limits;
    cudrv_status status = check_extents("grid", size->grid, limits->grid, error);
    if (status == CUDRV_OK) status = check_extents("block", size->block, limits->block, error);
    if (status == CUDRV_OK) status = check_block(target, size->block, error);
    if (status == CUDRV_OK) status = check_shared(target, size->shared_bytes, error);
    return status;
}

/* A fault is an earlier kernel's, so this one is not named beside it. */
static cudrv_status name_kernel(const kernel *target, cudrv_status status, cudrv_error *error) {
    if (status != CUDRV_ERR_KERNEL_FAULT)
        error_add(error, " (launch of kernel \"%s\")", target->signature->name);
    return status;
}

static cudrv_status refuse(const kernel *target, const uint32_t block[3], CUresult result,
                           cudrv_error *error) {
    context *owner = target->base.context;
    cudrv_status status = context_check(owner, result, "queueing work", error);
    bool context_lost = status == CUDRV_ERR_KERNEL_FAULT || status == CUDRV_ERR_INVALID_HANDLE;
    if (error && owner->device.extras && !context_lost) {
        text_buffer message = text_over(error->message, sizeof error->message);
        owner->device.extras->explain_launch(target->function, block, &message);
    }
    return name_kernel(target, status, error);
}

static cudrv_status enqueue(const kernel *target, const shape *size, void **params,
                            cudrv_error *error) {
    context *owner = target->base.context;
    cudrv_status status = context_enter(owner, error);
    if (status != CUDRV_OK) return status;
    CUresult result = owner->device.driver->cuLaunchKernel(
        target->function, size->grid[0], size->grid[1], size->grid[2], size->block[0],
        size->block[1], size->block[2], size->shared_bytes, owner->stream, params, NULL);
    context_leave(owner);
    return result == CUDA_SUCCESS ? CUDRV_OK : refuse(target, size->block, result, error);
}

static cudrv_status launch(const kernel *target, const cudrv_launch_config *config,
                           const cudrv_arg *args, uint32_t count, cudrv_error *error) {
    if (!config) return fail_null(error, "config");
    shape size = shape_of(config);
    cudrv_status status = check_options(config, error);
    if (status == CUDRV_OK) status = check_shape(target, &size, error);
    if (status != CUDRV_OK) return name_kernel(target, status, error);

    bound_arguments bound;
    status = arguments_bind(target, args, count, &bound, error);
    if (status != CUDRV_OK) return status;
    status = enqueue(target, &size, bound.pointers, error);
    arguments_release(&bound);
    return status;
}

cudrv_status cudrv_launch(cudrv_kernel handle, const cudrv_launch_config *config,
                          const cudrv_arg *args, uint32_t count, cudrv_error *error) {
    kernel *target = object_acquire(handle.id, HANDLE_KERNEL, error);
    if (!target) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = launch(target, config, args, count, error);
    object_release(&target->base);
    return status;
}
