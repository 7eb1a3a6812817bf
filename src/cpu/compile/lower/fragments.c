/* mma's layouts are those of the manual. wmma's are unspecified, but kernels do rely on them,
 * so they are the ones measured on an sm_90 GPU. */
#include "cpu/compile/lower/fragments.h"

#include "cpu/compile/lower/lower.h"

#include <stdlib.h>

matrix_shape shape_of_matrices(const ptx_mnemonic *mnemonic) {
    const char *text = strstr(mnemonic->text, ".m");
    while (text[2] < '0' || text[2] > '9') text = strstr(text + 1, ".m");
    char *rest = NULL;
    matrix_shape shape = {.m = (uint32_t)strtoul(text + 2, &rest, 10)};
    shape.n = (uint32_t)strtoul(rest + 1, &rest, 10);
    shape.k = (uint32_t)strtoul(rest + 1, NULL, 10);
    return shape;
}

bool is_column_major(const ptx_mnemonic *mnemonic, uint32_t number) {
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++) {
        bool is_column = strcmp(mnemonic->modifiers[i], "col") == 0;
        if ((is_column || strcmp(mnemonic->modifiers[i], "row") == 0) && number-- == 0)
            return is_column;
    }
    return false;
}

static matrix_place outward(uint32_t step) {
    return (matrix_place){(uint8_t)step, 0};
}

static matrix_place inward(uint32_t step) {
    return (matrix_place){0, (uint8_t)step};
}

/* The matrix is cut into tiles of 8 by 4 runs. In a tile, each lane has one run of `run`
 * elements. Further elements go out by 8, then inwards, then out by 16. */
static void lay_out_in_tiles(matrix_fragment *fragment, uint32_t outer, uint32_t inner,
                             uint32_t run, bool inwards_first) {
    matrix_place lanes[5] = {inward(run), inward(2 * run), outward(1), outward(2), outward(4)};
    memcpy(fragment->lane_steps, lanes, sizeof lanes);
    matrix_place *next = fragment->element_steps;
    for (uint32_t step = 1; step < run; step *= 2) *next++ = inward(step);
    if (outer > 8 && !inwards_first) *next++ = outward(8);
    for (uint32_t step = 4 * run; step < inner; step *= 2) *next++ = inward(step);
    if (outer > 8 && inwards_first) *next++ = outward(8);
    if (outer > 16) *next = outward(16);
}

static void transpose(matrix_place steps[5]) {
    for (int i = 0; i < 5; i++) steps[i] = (matrix_place){steps[i].inner, steps[i].outer};
}

/* m8n8k4: lanes 0-3 and 16-19 hold the first of four products, and so on. */
static void lay_out_in_quad_pairs(matrix_fragment *fragment, bool is_f32, bool transposed) {
    matrix_place lanes[5] = {outward(1), outward(2), outward(8), outward(16), outward(4)};
    matrix_place elements[5] = {inward(1), inward(2), inward(4)};
    for (int i = transposed ? 0 : 1; i < 2 && (transposed || is_f32); i++) {
        matrix_place swapped = lanes[i];
        lanes[i] = elements[i];
        elements[i] = swapped;
    }
    memcpy(fragment->lane_steps, lanes, sizeof lanes);
    memcpy(fragment->element_steps, elements, sizeof elements);
}

static element_kind kind_of(ptx_type type) {
    if (ptx_is_float(type)) return type == PTX_F32 ? ELEMENT_F32 : ELEMENT_NARROW_FLOAT;
    return ptx_is_signed(type) ? ELEMENT_SIGNED : ELEMENT_UNSIGNED;
}

matrix_fragment fragment_of(const ptx_mnemonic *mnemonic, matrix_role role, ptx_type type,
                            uint32_t registers) {
    matrix_fragment fragment = {kind_of(type), format_of(type), ptx_bits(type),
                                .registers = registers};
    matrix_shape shape = shape_of_matrices(mnemonic);
    if (ptx_has(mnemonic, "m8n8k4")) {
        bool transposed =
            role != MATRIX_ACCUMULATOR && is_column_major(mnemonic, role) == (role == MATRIX_A);
        lay_out_in_quad_pairs(&fragment, type == PTX_F32, transposed);
    } else if (role != MATRIX_ACCUMULATOR) {
        lay_out_in_tiles(&fragment, role == MATRIX_A ? shape.m : shape.n, shape.k,
                         32 / fragment.bits, role == MATRIX_B && shape.n == 16);
    } else if (shape.n < 32) {
        lay_out_in_tiles(&fragment, shape.m, shape.n, 2, false);
    } else {
        lay_out_in_tiles(&fragment, shape.n, shape.m, 2, false);
        transpose(fragment.lane_steps);
        transpose(fragment.element_steps);
    }
    return fragment;
}
