/* ldmatrix, stmatrix and movmatrix, on 8x8 matrices of 16-bit elements. */
#include "matrix.h"

#include <stdlib.h>

/* Lane i gives the address of row i % 8 of matrix i / 8. The rows lie apart and out of order. */
enum { ROW_STEP = 11, ROW_PITCH = 48 };

static uint16_t element(int matrix, int row, int column) {
    return (uint16_t)(0x8001 + 0x1000 * matrix + 0x100 * row + 0x10 * column);
}

static int matrix_count(const experiment *e) {
    return (int)strtol(strstr(e->opcode, ".x") + 2, NULL, 10);
}

static void fill_rows(image *to, int matrices) {
    for (int lane = 0; lane < 8 * matrices; lane++)
        for (int column = 0; column < 8; column++)
            set_element(&to->memory[A][lane * ROW_STEP % LANES * ROW_PITCH], 16, column,
                        element(lane / 8, lane % 8, column));
}

static void fill_fragment(image *to, int which, int matrices, bool transposed) {
    for (int lane = 0; lane < LANES; lane++)
        for (int i = 0; i < 2 * matrices; i++) {
            int major = lane / 4, minor = 2 * (lane % 4) + i % 2;
            set_element(to->fragments[which][lane], 16, i,
                        transposed ? element(i / 2, minor, major) : element(i / 2, major, minor));
        }
}

static void write_row_address(experiment *e) {
    e->space = has_text(e, ".shared") ? SHARED : GENERIC_SHARED;
    append(&e->body,
           "mul.lo.u32 word, lane, %d; rem.u32 word, word, %d;\n"
           "mad.wide.u32 address, word, %d, base;\n",
           ROW_STEP, LANES, ROW_PITCH);
}

static void load(experiment *e) {
    fill_rows(&e->before, 4);
    e->after = e->before;
    fill_fragment(&e->after, D, matrix_count(e), has_text(e, ".trans"));
    write_row_address(e);
    append(&e->body, "%s ", e->opcode);
    append_fragment(e, D, matrix_count(e));
    append(&e->body, ", [address];\n");
    store_fragment(e, D, matrix_count(e));
}

static void store(experiment *e) {
    fill_fragment(&e->before, A, matrix_count(e), has_text(e, ".trans"));
    e->after = e->before;
    fill_rows(&e->after, matrix_count(e));
    write_row_address(e);
    load_fragment(e, A, matrix_count(e));
    append(&e->body, "%s [address], ", e->opcode);
    append_fragment(e, A, matrix_count(e));
    append(&e->body, ";\n");
}

static void transpose(experiment *e) {
    fill_fragment(&e->before, A, 1, false);
    e->after = e->before;
    fill_fragment(&e->after, D, 1, true);
    load_fragment(e, A, 1);
    append(&e->body, "%s d0, a0;\n", e->opcode);
    store_fragment(e, D, 1);
}

#define MODIFIERS ".sync.aligned.m8n8.x(1|2|4)(|.trans)(|.shared|.shared::cta).b16"

static const experiment_row rows[] = {
    {"ldmatrix" MODIFIERS, load},
    {"stmatrix" MODIFIERS, store},
    {"movmatrix.sync.aligned.m8n8.trans.b16", transpose},
};

int main(int argc, char **argv) {
    return run_experiments(rows, LENGTH_OF(rows), argc, argv);
}
