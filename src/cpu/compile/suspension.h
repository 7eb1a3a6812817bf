/* Decides whether a kernel can run in lockstep, or its lanes may have to be suspended. */
#pragma once

#include "cpu/compile/builder.h"

void mark_polling_loops(ir_builder *builder);

/* first_waiting[b] is the earliest block at which other lanes may wait while b runs, or
 * IR_EXIT where all live lanes run b together. */
bool needs_suspension(ir_builder *builder, const uint32_t *first_waiting);
