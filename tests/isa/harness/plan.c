#include "plan.h"

#include "samples.h"

#include <string.h>

static const uint32_t some_lanes = 0x7e5a3cd6;

int affine_stride(int position) {
    static const int strides[MAX_OPERANDS] = {1, -3, 2, 5};
    return strides[position];
}

/* The first rows cross every edge of a with every edge of b. */
static uint64_t sample(const form *f, const uint64_t *row, size_t index, int position,
                       uint64_t *seed) {
    const type *t = f->operands[position].type;
    size_t edge_rows = f->operand_count == 1 ? EDGE_COUNT : EDGE_COUNT * EDGE_COUNT;
    uint64_t luck = next_random(seed);
    if (index >= edge_rows) {
        bool repeats_a = position > 0 && t == f->operands[0].type && luck % 16 == 0;
        return repeats_a ? row[0] : random_sample(t, seed);
    }
    if (position == 0) return edge_sample(t, index % EDGE_COUNT);
    return edge_sample(t, position == 1 ? index / EDGE_COUNT : luck % EDGE_COUNT);
}

static bool can_be_affine(const type *t) {
    return (t->kind == KIND_SIGNED || t->kind == KIND_UNSIGNED) && t->elements == 1 && t->bits > 8;
}

static bool has_pass(const plan *p, int first, const pass *wanted) {
    for (int i = first; i < p->pass_count; i++)
        if (p->passes[i].active == wanted->active &&
            memcmp(p->passes[i].routes, wanted->routes, MAX_OPERANDS) == 0)
            return true;
    return false;
}

/* Leaves out a pass that comes to the same as one from `first` on. */
static void add_pass(plan *p, const form *f, int first, const char *routes, uint32_t active,
                     uint64_t *seed) {
    pass added = {.active = active};
    const uint64_t *row = p->samples[next_random(seed) % THREADS];
    for (int i = 0; i < f->operand_count; i++) {
        added.routes[i] = routes[i];
        if (routes[i] == AFFINE && !can_be_affine(f->operands[i].type)) added.routes[i] = VARYING;
        added.constants[i] = row[i];
    }
    if (!has_pass(p, first, &added)) p->passes[p->pass_count++] = added;
}

static uint64_t seed_from(const char *code) {
    uint64_t seed = 0;
    for (; *code; code++) seed = 131 * seed + (unsigned char)*code;
    return seed;
}

void plan_form(plan *p, const form *f, int rounds) {
    uint64_t seed = 1;
    memset(p, 0, sizeof *p);
    for (size_t row = 0; row < THREADS; row++)
        for (int i = 0; i < f->operand_count; i++)
            p->samples[row][i] = sample(f, p->samples[row], row, i, &seed);

    seed = seed_from(f->code.bytes);
    add_pass(p, f, 0, "vvvv", UINT32_MAX, &seed);
    add_pass(p, f, 0, "uuuu", UINT32_MAX, &seed);
    add_pass(p, f, 0, "auuu", some_lanes, &seed);
    add_pass(p, f, 0, "aaaa", UINT32_MAX, &seed);
    for (int round = 0; round < rounds; round++) {
        int first = round == 0 ? 0 : p->pass_count;
        add_pass(p, f, first, "cccc", UINT32_MAX, &seed);
        if (f->operand_count == 1) continue;
        add_pass(p, f, first, round % 2 ? "vccc" : "accc", UINT32_MAX, &seed);
        add_pass(p, f, first, round % 2 ? "cavu" : "cvuv", UINT32_MAX, &seed);
    }
}

uint64_t planned_operand(const plan *p, const form *f, const pass *in, int position, int thread) {
    if (in->routes[position] == VARYING) return p->samples[thread][position];
    if (in->routes[position] == CONSTANT) return in->constants[position];
    wide value = p->samples[(size_t)(thread / WARP_SIZE) * UNIFORM_STEP][position];
    if (in->routes[position] == AFFINE)
        value += (wide)affine_stride(position) * (thread % WARP_SIZE - WARP_SIZE / 2);
    return low_bits(value, type_width(f->operands[position].type));
}
