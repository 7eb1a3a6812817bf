#include "base/numbers.h"
#include "cpu/device/kernel.h"

#include <stdlib.h>

typedef struct {
    operation base;
    CUmodule module;
    shaped_program *program;
    kernel_launch launch;
    uint64_t params[]; /* bytes, in words for their alignment */
} queued_launch;

static bool fits_within(const uint32_t extents[3], uint32_t x, uint32_t y, uint32_t z) {
    return extents[0] && extents[1] && extents[2] && extents[0] <= x && extents[1] <= y &&
           extents[2] <= z;
}

static bool block_suits(CUfunction kernel, const uint32_t block[3]) {
    if (!fits_within(block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, CPU_MAX_BLOCK_Z)) return false;
    const uint32_t *required = kernel->ptx->bounds.required;
    for (int axis = 0; axis < 3; axis++)
        if (required[0] && block[axis] != MAX(required[axis], 1)) return false;
    return block[0] * block[1] * block[2] <= kernel->max_threads;
}

static bool has_every_param(CUfunction kernel, void *const *params) {
    for (uint32_t i = 0; i < kernel->ptx->param_count; i++)
        if (!params || !params[i]) return false;
    return true;
}

/* A limit too far off for the clock is none. */
static uint64_t deadline_after(uint64_t milliseconds) {
    if (milliseconds == 0) return 0;
    uint64_t now = os_now_ns();
    return milliseconds < (UINT64_MAX - now) / 1000000 ? now + milliseconds * 1000000 : 0;
}

static void release_code(const queued_launch *queued) {
    cpu_program_release(queued->program);
    cpu_module_release(queued->module);
}

static void run_launch(operation *self, block_runner *engine) {
    queued_launch *queued = (queued_launch *)self;
    CUcontext context = queued->module->context;
    if (!cpu_fault(context)) {
        memory_user user;
        queued->launch.memory = memory_use_begin(&context->memory, &user);
        queued->launch.serial = self->serial;
        queued->launch.deadline = deadline_after(queued->launch.time_limit_ms);
        worker_pool_run(&context->workers, &queued->launch, engine);
        memory_use_end(&user);
    }
    release_code(queued);
}

/* Returns NULL when out of memory. */
static queued_launch *create_launch(CUfunction kernel, const uint32_t grid[3],
                                    uint32_t shared_bytes, void *const *params) {
    queued_launch *queued = calloc(1, sizeof *queued + (size_t)align_up(kernel->param_bytes, 8));
    if (!queued) return NULL;
    uint8_t *packed = (uint8_t *)queued->params;
    ptx_variable *const *declared = kernel->ptx->variables + kernel->ptx->result_count;
    for (uint32_t i = 0; i < kernel->ptx->param_count; i++)
        memcpy(packed + kernel->param_offsets[i], params[i], (size_t)declared[i]->size);

    CUcontext context = kernel->module->context;
    queued->base.run = run_launch;
    queued->module = kernel->module;
    queued->launch = (kernel_launch){.grid = {grid[0], grid[1], grid[2]},
                                     .dynamic_shared_bytes = shared_bytes,
                                     .params = packed,
                                     .worker_count = context->workers.worker_count,
                                     .stop = &context->stop,
                                     .time_limit_ms = atomic_load(&context->time_limit_ms)};
    return queued;
}

/* Takes over the launch if it succeeds. */
static CUresult submit(queued_launch *queued, CUfunction kernel, const uint32_t block[3],
                       CUstream stream) {
    CUresult result = cpu_program_acquire(kernel, block, &queued->program);
    if (result) return result;
    queued->launch.program = queued->program->code;
    atomic_fetch_add(&kernel->module->references, 1);
    if (scheduler_submit(stream, &queued->base)) return CUDA_SUCCESS;
    release_code(queued);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cpu_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, CUstream stream, void **params, void **extra) {
    CUresult result = cpu_kernel_check(function);
    if (!result) result = cpu_resolve_stream(function->module->context, &stream);
    if (result) return result;
    if (extra) return params ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NOT_SUPPORTED;
    const uint32_t grid[3] = {grid_x, grid_y, grid_z}, block[3] = {block_x, block_y, block_z};
    if (!fits_within(grid, CPU_MAX_GRID_X, CPU_MAX_GRID_YZ, CPU_MAX_GRID_YZ) ||
        !block_suits(function, block) || !has_every_param(function, params) ||
        shared_bytes > atomic_load(&function->max_dynamic_shared_bytes))
        return CUDA_ERROR_INVALID_VALUE;

    queued_launch *queued = create_launch(function, grid, shared_bytes, params);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    result = submit(queued, function, block, stream);
    if (result) free(queued);
    return result;
}
