/* The portable back end: runs each operation of the lane IR over a whole block. */
#pragma once

#include "cpu/ir/launch.h"

/* One thread's registers, shared and local memory, kept from launch to launch. */
typedef struct interpreter interpreter;

/* `worker` is below the launch's worker_count. Returns NULL when out of memory. */
interpreter *interpreter_create(uint32_t worker);
void interpreter_destroy(interpreter *self);

/* Runs the interpreter's current block, which may be the first that it has of the launch. */
typedef void block_function(interpreter *self, bool begins_launch);
block_function interpret_block;

/* As block_runner_run, with `run` for each block. */
kernel_outcome interpret_blocks(interpreter *self, const kernel_launch *launch, block_function *run,
                                uint64_t first, uint64_t count, text_buffer *report);
