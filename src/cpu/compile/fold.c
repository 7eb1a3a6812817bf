/* Works out operations on constants, and those that change nothing. */
#include "cpu/compile/builder.h"

static bool commutes(ir_code code) {
    return code == OP_ADD || code == OP_MUL || code == OP_AND || code == OP_OR || code == OP_XOR;
}

/* The result of `value code constant`, where that is one of the two. */
static ir_value fold_identity(const ir_builder *builder, ir_code code, ir_value value,
                              ir_value constant) {
    const ir_value_info *info = value_info(builder, constant);
    if (!info->is_constant) return 0;
    bool is_zero = info->bits == 0;
    bool is_ones = info->bits == (info->wide ? UINT64_MAX : UINT32_MAX);
    switch (code) {
    case OP_ADD:
    case OP_SUB:
    case OP_XOR:
    case OP_SHL:
    case OP_SHR_U:
    case OP_SHR_S: return is_zero ? value : 0;
    case OP_MUL: return is_zero ? constant : info->bits == 1 ? value : 0;
    case OP_AND: return is_zero ? constant : is_ones ? value : 0;
    case OP_OR: return is_zero ? value : is_ones ? constant : 0;
    default: return 0;
    }
}

ir_value fold(ir_builder *builder, ir_code code, const ir_value inputs[3]) {
    ir_value_info a = *value_info(builder, inputs[0]);
    ir_value_info b = *value_info(builder, inputs[1]);
    ir_value_info c = *value_info(builder, inputs[2]);
    if (a.is_constant && (!inputs[1] || b.is_constant) && (!inputs[2] || c.is_constant))
        return new_constant(builder, operation_result_is_wide(code, a.wide),
                            evaluate_operation(code, a.wide, a.bits, b.bits, c.bits));
    if (code == OP_SELECT) return c.is_constant ? inputs[c.bits == 0] : 0;
    if (commutes(code) && a.is_constant) return fold_identity(builder, code, inputs[1], inputs[0]);
    return fold_identity(builder, code, inputs[0], inputs[1]);
}
