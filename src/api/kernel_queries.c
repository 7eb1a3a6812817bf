/* What a kernel takes and needs, and how many of its blocks a device can run. */
#include "api/kernel.h"

cudrv_status cudrv_kernel_params(cudrv_kernel handle, cudrv_param *params, uint32_t capacity,
                                 uint32_t *count, cudrv_error *error) {
    BEGIN_CALL(call, error);
    CALL_OUTPUT(&call, count);
    const kernel *self = call_hold(&call, handle.id, HANDLE_KERNEL);
    if (self)
        call.status = kernel_list_params(self->signature, params, capacity, count, call.error);
    return call_end(&call);
}

static uint32_t attribute_of(api_call *call, const kernel *self, CUfunction_attribute attribute) {
    int value = 0;
    if (call_ok(call))
        call_check(call, call_driver(call)->cuFuncGetAttribute(&value, attribute, self->function),
                   "reading a kernel's attributes");
    return (uint32_t)value;
}

static void describe(api_call *call, const kernel *self, cudrv_kernel_info *out) {
    cudrv_kernel_info info = {.max_block_threads = self->most_threads,
                              .static_shared_bytes = self->static_shared_bytes,
                              .max_dynamic_shared_bytes = kernel_most_dynamic_bytes(self)};
    memcpy(info.required_block, self->signature->bounds.required, sizeof info.required_block);
    info.local_bytes = attribute_of(call, self, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    info.constant_bytes = attribute_of(call, self, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
    info.registers = attribute_of(call, self, CU_FUNC_ATTRIBUTE_NUM_REGS);
    if (call_ok(call)) *out = info;
}

cudrv_status cudrv_kernel_describe(cudrv_kernel handle, cudrv_kernel_info *out,
                                   cudrv_error *error) {
    BEGIN_CALL(call, error);
    CALL_OUTPUT(&call, out);
    const kernel *self = call_hold(&call, handle.id, HANDLE_KERNEL);
    if (call_enter(&call)) describe(&call, self, out);
    return call_end(&call);
}

cudrv_status cudrv_kernel_occupancy(cudrv_kernel handle, uint32_t block_threads,
                                    uint32_t shared_bytes, uint32_t *blocks, cudrv_error *error) {
    BEGIN_CALL(call, error);
    CALL_OUTPUT(&call, blocks);
    kernel *self = call_hold(&call, handle.id, HANDLE_KERNEL);
    if (self && block_threads - 1 >= self->most_threads)
        CALL_FAIL(&call, CUDRV_ERR_INVALID_ARGUMENT,
                  "a block of %u threads is outside the limit of kernel \"%s\", from 1 to %u",
                  block_threads, self->base.name, self->most_threads);
    if (call_enter(&call) && kernel_allow_shared(&call, self, shared_bytes))
        *blocks = kernel_occupancy(&call, self, block_threads, shared_bytes);
    return call_end(&call);
}

/* The driver's own suggestion knows nothing of .reqntid. */
static void suggest(api_call *call, const kernel *self, uint32_t shared_bytes, int *threads,
                    int *blocks) {
    const uint32_t *required = self->signature->bounds.required;
    if (required[0] != 0) {
        *threads = (int)(required[0] * required[1] * required[2]);
        *blocks = (int)(kernel_occupancy(call, self, (uint32_t)*threads, shared_bytes) *
                        call->context->limits.multiprocessors);
    } else if (CALL_REQUIRES(call, cuOccupancyMaxPotentialBlockSize)) {
        CUresult result = call_driver(call)->cuOccupancyMaxPotentialBlockSize(
            blocks, threads, self->function, NULL, shared_bytes, (int)self->most_threads);
        call_check(call, result, "choosing a block size");
    }
}

cudrv_status cudrv_kernel_suggest_block(cudrv_kernel handle, uint32_t shared_bytes,
                                        uint32_t *block_threads, uint32_t *blocks,
                                        cudrv_error *error) {
    BEGIN_CALL(call, error);
    CALL_OUTPUT(&call, block_threads);
    CALL_OUTPUT(&call, blocks);
    kernel *self = call_hold(&call, handle.id, HANDLE_KERNEL);
    int threads = 0, count = 0;
    if (call_enter(&call) && kernel_allow_shared(&call, self, shared_bytes))
        suggest(&call, self, shared_bytes, &threads, &count);
    if (call_ok(&call)) {
        *block_threads = (uint32_t)threads;
        *blocks = (uint32_t)count;
    }
    return call_end(&call);
}
