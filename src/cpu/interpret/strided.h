/* Loads and stores whose addresses are uniform or affine. */
#pragma once

#include "cpu/interpret/machine.h"

/* Where a narrow address lies among the generic ones. */
static inline uint64_t window_of(const ir_op *op) {
    return op->access.space == SPACE_SHARED ? SHARED_WINDOW : LOCAL_WINDOW;
}

/* Serves all running lanes after one check, or none of them and returns false: where an index
 * wraps around, or an address (an idle lane's too) leaves the allocation. */
bool access_strided(interpreter *self, const ir_op *op, uint8_t *results);
