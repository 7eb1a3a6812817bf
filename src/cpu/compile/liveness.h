/* Which values each block needs on entry, and the edges that lead to it. */
#pragma once

#include "cpu/compile/builder.h"

typedef LIST(uint32_t) number_list;

/* For each block, in the builder's scratch memory. */
const number_list *find_predecessors(ir_builder *builder);

typedef struct {
    const number_list *predecessors;
    number_list *live_in; /* for each block */
    /* For each value. Past a budget of work, the rest are taken to be live everywhere. */
    bool *everywhere;
    bool is_exact;
} liveness;

liveness find_liveness(ir_builder *builder);
