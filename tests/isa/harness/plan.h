/* Which operand values a form's kernel feeds its instruction, and by which routes.
 *
 * A compiler treats an operand by what it knows of it, so the kernel repeats the instruction
 * in several passes, each with its own mix of routes. Every block is one warp. */
#pragma once

#include "form.h"

enum { BLOCKS = 32, THREADS = BLOCKS * WARP_SIZE, MAX_PASSES = 48 };

typedef enum {
    VARYING = 'v',  /* loaded from the thread's own row of samples */
    UNIFORM = 'u',  /* loaded from one row for the whole block */
    AFFINE = 'a',   /* the uniform value plus a multiple of the lane's distance from mid-warp */
    CONSTANT = 'c', /* written in the text */
} route;

typedef struct {
    char routes[MAX_OPERANDS];
    uint32_t active; /* the other lanes branch around the instruction */
    uint64_t constants[MAX_OPERANDS];
} pass;

typedef struct {
    uint64_t samples[THREADS][MAX_OPERANDS];
    pass passes[MAX_PASSES];
    int pass_count;
} plan;

/* A block's uniform operands are in row UNIFORM_STEP times its index. */
enum { UNIFORM_STEP = WARP_SIZE + 1 };

int affine_stride(int position);

/* The passes with constants come `rounds` times, with new constants. */
void plan_form(plan *p, const form *f, int rounds);

uint64_t planned_operand(const plan *p, const form *f, const pass *in, int position, int thread);
