/* The portable back end: runs each operation of the lane IR over a whole block. */
#pragma once

#include "cpu/ir/launch.h"

/* One thread's registers, shared and local memory, kept from launch to launch. */
typedef struct interpreter interpreter;

/* `worker` is below the launch's worker_count. Returns NULL when out of memory. */
interpreter *interpreter_create(uint32_t worker);
void interpreter_destroy(interpreter *self);

/* Runs `count` blocks in rising order from `first`, where x counts fastest. For any
 * outcome but DONE and STOPPED, `report` says what happened and where. The calling
 * thread must be in the default floating-point mode. */
kernel_outcome interpret_blocks(interpreter *self, const kernel_launch *launch, uint64_t first,
                                uint64_t count, text_buffer *report);
