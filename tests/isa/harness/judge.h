/* Compares what a form's kernel wrote with what the reference says. */
#pragma once

#include "plan.h"

/* Prints the first wrong results, if any. */
bool results_are_right(const form_row *row, const form *f, const plan *p, const uint64_t *cells);
