/* Operand values: the edges of each type, and seeded random ones. */
#pragma once

#include "types.h"

enum { EDGE_COUNT = 24 };

uint64_t next_random(uint64_t *seed);

uint64_t edge_sample(const type *t, size_t index);
uint64_t random_sample(const type *t, uint64_t *seed);
