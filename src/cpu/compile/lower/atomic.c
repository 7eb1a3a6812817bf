/* atom and red. Every one is sequentially consistent, whatever its order and scope. */
#include "cpu/compile/lower/lower.h"

static atomic_operation operation_of(const lowering *l) {
    ptx_type element = element_type(type_of(l, 0));
    int arithmetic = ptx_choice(l->mnemonic, "add|min|max");
    if (element == PTX_F16) return (atomic_operation)(ATOMIC_ADD_F16 + arithmetic);
    if (element == PTX_BF16) return (atomic_operation)(ATOMIC_ADD_BF16 + arithmetic);
    if (ptx_is_float(element)) return ATOMIC_ADD_FLOAT;
    if (arithmetic > 0 && ptx_is_signed(element))
        return arithmetic == 1 ? ATOMIC_MIN_S : ATOMIC_MAX_S;
    return (atomic_operation)ptx_choice(l->mnemonic, "add|and|or|xor|exch|cas|inc|dec|min|max");
}

static void read_halves(lowering *l, const ptx_operand *data, ir_value *out) {
    out[0] = read_operand(l, data, PTX_B64);
    out[1] = data->kind == OPERAND_REGISTER ? register_value(l, data->index) + 1 : wide(l, 0);
}

static void exchange_128(lowering *l, memory_place place) {
    bool compares = has(l, "cas");
    ir_value inputs[5] = {generic_address(l, place)};
    read_halves(l, operand(l, compares ? 3 : 2), inputs + 1);
    if (compares) read_halves(l, operand(l, 2), inputs + 3);
    ir_value old[2];
    for (int i = 0; i < 2; i++) old[i] = new_value(l->ir, true);
    emit_op(l->ir, OP_SERVICE, old, 2, inputs, compares ? 5 : 3)->mode = SERVICE_EXCHANGE_128;
    if (operand(l, 0)->kind != OPERAND_REGISTER) return;
    for (uint32_t i = 0; i < 2; i++)
        emit_move(l->ir, register_value(l, operand(l, 0)->index) + i, old[i]);
}

/* Each element of a vector is an atomic of its own. */
void lower_atomic(lowering *l) {
    uint32_t first = is(l, OPCODE_atom);
    ptx_type type = type_of(l, 0);
    memory_place place = place_of(l, operand(l, first), l->mnemonic->space);
    if (type == PTX_B128) {
        exchange_128(l, place);
        return;
    }
    uint32_t size = ptx_bits(type) / 8;
    uint32_t count = l->mnemonic->vector;
    ir_value old[8];
    for (uint32_t i = 0; i < count; i++) {
        ir_value data[2] = {read_operand(l, operand_item(operand(l, first + 1), i), type),
                            has(l, "cas") ? source(l, 3) : narrow(l, 0)};
        old[i] = new_value(l->ir, size == 8);
        ir_op *op =
            emit_access(l, OP_ATOMIC, old[i], place_after(place, (uint64_t)i * size), size, data);
        op->mode = operation_of(l);
        if (i == 0) op->access.align = (uint8_t)(count * size);
    }
    for (uint32_t i = 0; i < count && first; i++)
        write_operand(l, operand_item(operand(l, 0), i), type, old[i]);
}
