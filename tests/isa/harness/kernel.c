#include "kernel.h"

#include <inttypes.h>
#include <string.h>

size_t result_cell(const form *f, int pass_index, int result, int thread) {
    return (size_t)(1 + pass_index * f->result_count + result) * THREADS + (size_t)thread;
}

static void write_prologue(text *ptx, size_t number, const form *f) {
    append(ptx,
           ".entry form%zu(.param .u64 samples, .param .u64 output) {\n"
           ".reg .pred p; .reg .b16 t16; .reg .b32 t32, lane, block, thread; .reg .b64 t64;\n"
           ".reg .b64 own_row, block_row, cell;\n"
           "mov.u32 lane, %%tid.x; mov.u32 block, %%ctaid.x; mad.lo.u32 thread, block, %d, lane;\n"
           "ld.param.u64 t64, [samples]; mad.wide.u32 own_row, thread, %d, t64;\n"
           "mad.wide.u32 block_row, block, %d, t64;\n"
           "ld.param.u64 t64, [output]; mad.wide.u32 cell, thread, 8, t64;\n",
           number, WARP_SIZE, 8 * MAX_OPERANDS, 8 * MAX_OPERANDS * UNIFORM_STEP);
    if (f->words[WORD_shared])
        append(ptx,
               ".shared .b64 cells[%d]; .reg .b64 shared_cell, generic_shared_cell;\n"
               "mov.u64 t64, cells; mad.wide.u32 shared_cell, lane, 8, t64;\n"
               "cvta.shared.u64 generic_shared_cell, shared_cell;\n",
               WARP_SIZE);
    for (int i = 0; i < f->operand_count; i++)
        append(ptx, ".reg .%s %c;\n", f->operands[i].type->register_type, 'a' + i);
    for (int i = 0; i < f->result_count; i++)
        append(ptx, ".reg .%s %c;\n", f->results[i].type->register_type, 'r' + i);
}

static void write_move(text *ptx, const type *t, int name, uint64_t bits) {
    bits = low_bits(bits, type_width(t));
    if (t->kind == KIND_PREDICATE)
        append(ptx, "mov.pred %c, %" PRIu64 ";\n", name, bits);
    else if (type_width(t) == 8)
        append(ptx, "cvt.u8.u32 %c, %" PRIu64 ";\n", name, bits);
    else
        append(ptx, "mov.b%d %c, %#" PRIx64 ";\n", type_width(t), name, bits);
}

static void write_operand(text *ptx, const type *t, int position, route by) {
    const char *row = by == VARYING ? "own_row" : "block_row";
    int name = 'a' + position;
    if (t->kind == KIND_PREDICATE)
        append(ptx, "ld.global.b32 t32, [%s+%d]; setp.ne.b32 %c, t32, 0;\n", row, 8 * position,
               name);
    else
        append(ptx, "ld.global.b%d %c, [%s+%d];\n", type_width(t), name, row, 8 * position);
    if (by != AFFINE) return;
    append(ptx, "sub.s32 t32, lane, %d; cvt.s%d.s32 t%d, t32; mad.lo.s%d %c, t%d, %d, %c;\n",
           WARP_SIZE / 2, t->bits, t->bits, t->bits, name, t->bits, affine_stride(position), name);
}

/* Other constants have to go through a register. */
static bool is_literal(const form *f, const pass *in, int position) {
    const operand *o = &f->operands[position];
    const type *t = o->type;
    if (in->routes[position] != CONSTANT || o->negated || o->selector) return false;
    if (t->elements > 1 || t->kind == KIND_PREDICATE) return false;
    if (t->kind == KIND_COUNT && (f->words[WORD_bfe] || f->words[WORD_bfi]))
        return in->constants[position] <= UINT8_MAX;
    return t->kind != KIND_FLOAT || t->bits >= 32;
}

static void write_literal(text *ptx, const type *t, uint64_t bits) {
    if (t->kind == KIND_FLOAT)
        append(ptx, "0%c%0*" PRIX64, t->bits == 32 ? 'f' : 'd', t->bits / 4, bits);
    else if (t->kind == KIND_SIGNED)
        append(ptx, "%" PRId64, (int64_t)extend(bits, t->bits, true));
    else
        append(ptx, "%#" PRIx64, bits);
}

static void write_instruction(text *ptx, const form *f, const pass *in) {
    const char *code = f->code.bytes;
    for (const char *mark; (mark = strchr(code, '$')) != NULL; code = mark + 2) {
        append(ptx, "%.*s", (int)(mark - code), code);
        int i = mark[1] - 'a';
        if (mark[1] == 'w')
            append(ptx, "%d", type_width(f->operands[0].type));
        else if (mark[1] == 'm')
            append(ptx, "%#" PRIx32, in->active);
        else if (i < MAX_OPERANDS && is_literal(f, in, i))
            write_literal(ptx, f->operands[i].type, in->constants[i]);
        else
            append(ptx, "%c", mark[1]);
    }
    append(ptx, "%s;\n", code);
}

static void write_store(text *ptx, const type *t, int name, size_t cell) {
    if (t->kind == KIND_PREDICATE)
        append(ptx, "selp.b32 t32, 1, 0, %c; st.global.b32 [cell+%zu], t32;\n", name, 8 * cell);
    else
        append(ptx, "st.global.b%d [cell+%zu], %c;\n", type_width(t), 8 * cell, name);
}

static void write_pass(text *ptx, const form *f, const pass *in, int index) {
    for (int i = 0; i < f->operand_count; i++) {
        if (in->routes[i] != CONSTANT)
            write_operand(ptx, f->operands[i].type, i, (route)in->routes[i]);
        else if (!is_literal(f, in, i))
            write_move(ptx, f->operands[i].type, 'a' + i, in->constants[i]);
    }
    if (in->active != UINT32_MAX) {
        for (int i = 0; i < f->result_count; i++)
            write_move(ptx, f->results[i].type, 'r' + i, UNTOUCHED);
        append(ptx, "bfe.u32 t32, %#" PRIx32 ", lane, 1; setp.eq.u32 p, t32, 0; @p bra past%d;\n",
               in->active, index);
    }
    write_instruction(ptx, f, in);
    if (in->active != UINT32_MAX) append(ptx, "past%d:\n", index);
    for (int i = 0; i < f->result_count; i++)
        write_store(ptx, f->results[i].type, 'r' + i, result_cell(f, index, i, 0));
}

void write_kernel(text *ptx, size_t number, const form *f, const plan *p) {
    write_prologue(ptx, number, f);
    for (int i = 0; i < p->pass_count; i++) write_pass(ptx, f, &p->passes[i], i);
    append(ptx, "}\n");
}
