#include "cpu/engine/engine.h"

#include "cpu/interpret/interpret.h"

cudrv_status engine_compile(const placed_module *placed, const ptx_function *kernel,
                            const uint32_t block[3], ir_program **out, cudrv_error *error) {
    return compile_kernel(placed, kernel, block, out, error);
}

void engine_free_program(ir_program *program) {
    ir_program_free(program);
}

block_runner *block_runner_create(uint32_t worker) {
    return (block_runner *)interpreter_create(worker);
}

void block_runner_destroy(block_runner *self) {
    interpreter_destroy((interpreter *)self);
}

kernel_outcome block_runner_run(block_runner *self, const kernel_launch *launch, uint64_t first,
                                uint64_t count, text_buffer *report) {
    return interpret_blocks((interpreter *)self, launch, first, count, report);
}

const char *engine_name(void) {
    return "interpreter";
}
