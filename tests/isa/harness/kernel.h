/* Writes the kernel that carries out a form's plan. */
#pragma once

#include "plan.h"

/* What a result register holds in the lanes that sit a pass out. */
#define UNTOUCHED UINT64_C(0x5b5b5b5b5b5b5b5b)

/* The kernel "form<number>" takes the plan's samples, and an output buffer of 64-bit cells:
 * THREADS of them as scratch, then THREADS for each result of each pass. */
void write_kernel(text *ptx, size_t number, const form *f, const plan *p);

size_t result_cell(const form *f, int pass_index, int result, int thread);
