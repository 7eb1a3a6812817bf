/* How the device compiles and runs kernels, whichever back end does the work. */
#pragma once

#include "cpu/compile/compile.h"

typedef enum { ENGINE_INTERPRETER, ENGINE_AVX2, ENGINE_AVX512 } engine_kind;

/* The one that CUDRV_CPU_ENGINE names now, or else the best that can run. Returns false, and adds
 * why, if the setting cannot be followed. */
bool engine_choose(engine_kind *out, text_buffer *complaint);
/* Of that choice. */
const char *engine_name(void);

/* The module must outlive the program. */
cudrv_status engine_compile(engine_kind kind, const placed_module *placed,
                            const ptx_function *kernel, launch_shape shape, ir_program **out,
                            cudrv_error *error);
void engine_free_program(ir_program *program);

/* One thread's registers, shared and local memory, kept from launch to launch. */
typedef struct interpreter block_runner;

/* `worker` is below the launch's worker_count. Returns NULL when out of memory. */
block_runner *block_runner_create(uint32_t worker);
void block_runner_destroy(block_runner *self);

/* Runs `count` blocks in rising order from `first`, where x counts fastest. For any
 * outcome but DONE and STOPPED, `report` says what happened and where. The calling
 * thread must be in the default floating-point mode. */
kernel_outcome block_runner_run(block_runner *self, const kernel_launch *launch, uint64_t first,
                                uint64_t count, text_buffer *report);
