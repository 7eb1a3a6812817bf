/* What follows from the bounds of an operation's first two inputs, taken as unsigned. UINT32_MAX
 * is the bound of a value that is wide, absent or unknown. */
#pragma once

#include "cpu/compile/builder.h"

uint32_t result_bound(const ir_builder *builder, const ir_op *op, const uint32_t bounds[2]);

/* Makes a signed operation unsigned, where that changes nothing and may be simpler. */
void drop_sign(const ir_builder *builder, ir_op *op, const uint32_t bounds[2]);
