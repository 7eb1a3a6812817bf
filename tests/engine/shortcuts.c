/* Shortcuts that all engines share, so that comparing them shows nothing, against plain C. */
#include "isa/harness/suite.h"

#include <stdio.h>

/* The kernel of `body`, which has `out` and the u32 parameter `first`. */
static cudrv_kernel kernel_of(const char *body) {
    text ptx = {0};
    append(&ptx,
           MODULE_HEADER ".entry k(.param .u64 a, .param .u32 b) {\n"
                         ".reg .u32 first, me, block, i, x, y; .reg .u64 out, at; .reg .pred p;\n"
                         "ld.param.u64 out, [a]; ld.param.u32 first, [b];\n"
                         "mov.u32 me, %%tid.x; mov.u32 block, %%ctaid.x;\n%s }",
           body);
    return find_kernel(load_text(ptx), "k");
}

static void run(cudrv_kernel kernel, uint32_t blocks, uint32_t threads, uint32_t first, void *out,
                size_t size) {
    cudrv_buffer buffer = upload(shared_context(), NULL, size);
    launch(kernel, (cudrv_launch_config){.grid = {blocks}, .block = {threads}},
           ARGS(cudrv_arg_buffer(buffer), cudrv_arg_u32(first)));
    download(buffer, out, size);
}

/* i / 32 as nvcc writes it, then by div and rem, and the sign. */
#define DIVIDE_I                                                                                   \
    ".reg .u32 sign, bias, sum, q; shr.s32 sign, i, 31; shr.u32 bias, sign, 27;"                   \
    "add.s32 sum, i, bias; shr.s32 q, sum, 5; div.s32 x, i, 32; rem.s32 y, i, 32;"                 \
    "st.global.v4.u32 [at], {q, x, y, sign};"

typedef struct {
    int32_t by_shifts, quotient, remainder, sign;
} division;

static void assert_divided(division got, uint32_t bits) {
    int32_t i = (int32_t)bits;
    assert_memory_equal(&got, (&(division){i / 32, i / 32, i % 32, -(i < 0)}), sizeof got);
}

TEST(an_index_is_negative_only_in_a_very_wide_grid) {
    enum { STEP = 2047, LAST = (1U << 31) / STEP + 1 };
    cudrv_kernel kernel = kernel_of("setp.ne.u32 p, block, first; @p exit; mov.u64 at, out;"
                                    "mul.lo.u32 i, block, 2047;" DIVIDE_I);
    static const uint32_t blocks[] = {40, LAST, 41};
    for (size_t i = 0; i < LENGTH_OF(blocks); i++) {
        division got;
        run(kernel, blocks[i] + 1, 1, blocks[i], &got, sizeof got);
        assert_divided(got, blocks[i] * STEP);
    }
}

TEST(an_index_that_only_just_turns_negative) {
    enum { THREADS = 64 };
    static const struct {
        const char *steps;
        uint32_t factor, addend;
    } cases[] = {
        {"add.u32 i, me, 0x7FFFFFC0;", 1, 0x7FFFFFC0},
        {"add.u32 i, me, 0x7FFFFFC1;", 1, 0x7FFFFFC1},
        {"add.u32 i, me, -7;", 1, -7U},
        {"mul.lo.u32 i, me, 34087043;", 34087043, 0},
        {"shl.b32 i, me, 26;", 1 << 26, 0},
        {"shl.b32 i, me, first;", 1 << 27, 0},
        {".reg .u32 t; shl.b32 t, me, 26; shr.u32 i, t, block;", 1 << 26, 0},
        {".reg .u32 t; shl.b32 t, me, 26; and.b32 i, t, -4;", 1 << 26, 0},
        {"mov.u32 i, me; setp.eq.u32 p, first, 0; @p bra on; add.u32 i, i, -9; on:", 1, -9U}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        char body[512];
        snprintf(body, sizeof body, "mad.wide.u32 at, me, 16, out; %s" DIVIDE_I, cases[i].steps);
        division got[THREADS];
        run(kernel_of(body), 1, THREADS, 27, got, sizeof got);
        for (uint32_t me = 0; me < THREADS; me++)
            assert_divided(got[me], me * cases[i].factor + cases[i].addend);
    }
}

/* Runs of five lanes share a cell, and every seventh lane is idle. Most updates change nothing. */
TEST(lanes_that_share_an_atomic_take_turns) {
    enum { THREADS = 96, CELLS = 4 };
    uint32_t got[CELLS + THREADS], cells[CELLS] = {0};
    run(kernel_of("rem.u32 i, me, 7; setp.eq.u32 p, i, 0; @p exit;"
                  "div.u32 i, me, 5; and.b32 i, i, 3; mad.wide.u32 at, i, 4, out;"
                  "mul.lo.u32 x, me, 37; rem.u32 x, x, 101; atom.global.max.u32 y, [at], x;"
                  "mad.wide.u32 at, me, 4, out; st.global.u32 [at+16], y;"),
        1, THREADS, 0, got, sizeof got);
    for (uint32_t me = 0; me < THREADS; me++) {
        uint32_t *cell = &cells[me / 5 % CELLS], offer = me * 37 % 101;
        if (me % 7 == 0) continue;
        assert_int_equal(got[CELLS + me], *cell);
        if (offer > *cell) *cell = offer;
    }
    assert_memory_equal(got, cells, sizeof cells);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_is_negative_only_in_a_very_wide_grid),
        cmocka_unit_test(an_index_that_only_just_turns_negative),
        cmocka_unit_test(lanes_that_share_an_atomic_take_turns)};
    return RUN_TESTS(tests, argc, argv);
}
