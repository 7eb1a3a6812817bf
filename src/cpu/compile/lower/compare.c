/* Comparison and selection. */
#include "cpu/compile/lower/lower.h"

static ir_value negation(lowering *l, ir_value predicate) {
    return op2k(l, OP_XOR, predicate, 1);
}

typedef enum { EQUAL, UNEQUAL, LESS, AT_MOST, GREATER, AT_LEAST, RELATION_COUNT } relation;

/* `codes` holds the operations for the first four relations; the other two swap the inputs. */
static ir_value relate(lowering *l, relation which, const ir_code codes[4], ir_value a,
                       ir_value b) {
    return which < GREATER ? op2(l, codes[which], a, b)
                           : op2(l, codes[which - GREATER + LESS], b, a);
}

ir_value compare_integers(lowering *l, ir_value a, ir_value b, bool is_signed) {
    static const ir_code codes[2][4] = {{OP_EQ, OP_NE, OP_LT_U, OP_LE_U},
                                        {OP_EQ, OP_NE, OP_LT_S, OP_LE_S}};
    int which = ptx_choice(l->mnemonic, "eq|ne|lt|le|gt|ge|lo|ls|hi|hs");
    if (which >= RELATION_COUNT) which += LESS - RELATION_COUNT;
    return relate(l, (relation)which, codes[is_signed], a, b);
}

/* An unordered comparison is the negation of the opposite ordered one. */
static ir_value compare_floats(lowering *l, ir_value a, ir_value b) {
    static const ir_code codes[4] = {OP_FEQ, OP_FNE, OP_FLT, OP_FLE};
    int ordered = ptx_choice(l->mnemonic, "eq|ne|lt|le|gt|ge");
    if (ordered >= 0) return relate(l, (relation)ordered, codes, a, b);
    int opposite = ptx_choice(l->mnemonic, "neu|equ|geu|gtu|leu|ltu");
    if (opposite >= 0) return negation(l, relate(l, (relation)opposite, codes, a, b));
    return op2k(l, OP_XOR, op2(l, OP_FORDERED, a, b), has(l, "nan"));
}

static ir_value compare_element(lowering *l, uint32_t number) {
    ptx_type type = l->mnemonic->slots[1].type;
    if (!ptx_is_float(type))
        return compare_integers(l, extended_source(l, 1), extended_source(l, 2),
                                ptx_is_signed(type));
    bool flushes = has(l, "ftz") && type != PTX_F64;
    return compare_floats(l, float_element(l, source(l, 1), type, number, flushes),
                          float_element(l, source(l, 2), type, number, flushes));
}

static ir_value combined(lowering *l, ir_value predicate) {
    int which = ptx_choice(l->mnemonic, "and|or|xor");
    return which < 0 ? predicate : op2(l, (ir_code)(OP_AND + which), predicate, source(l, 3));
}

static void lower_set(lowering *l, bool is_packed) {
    ptx_type type = element_type(type_of(l, 0));
    ir_value truth = ptx_is_float(type)
                         ? narrow_to(l, narrow(l, f32_bits(1)), type, ROUND_NEAREST, false)
                         : narrow(l, UINT32_MAX);
    ir_value result = choose(l, combined(l, compare_element(l, 0)), truth, narrow(l, 0));
    if (is_packed)
        result = with_field(l, result, 16, 16,
                            choose(l, combined(l, compare_element(l, 1)), truth, narrow(l, 0)));
    set_result(l, result);
}

/* Each class is a range of the magnitude's bits. The manual counts zero as normal. */
static ir_value is_of_class(lowering *l, ir_value value) {
    uint64_t smallest_normal = (uint64_t)1 << (is_wide(l, value) ? 52 : 23);
    uint64_t infinity = is_wide(l, value) ? f64_bits(INFINITY) : f32_bits(INFINITY);
    ir_value magnitude = op2k(l, OP_AND, value, infinity | (smallest_normal - 1));
    ir_value finite = op2k(l, OP_LT_U, magnitude, infinity);
    ir_value subnormal = op2k(l, OP_LT_U, op2k(l, OP_SUB, magnitude, 1), smallest_normal - 1);
    if (has(l, "finite")) return finite;
    if (has(l, "subnormal")) return subnormal;
    if (has(l, "normal")) return op2(l, OP_XOR, finite, subnormal);
    if (has(l, "infinite")) return op2k(l, OP_EQ, magnitude, infinity);
    return op2k(l, OP_XOR, op2k(l, OP_LE_U, magnitude, infinity), has(l, "notanumber"));
}

void lower_compare(lowering *l) {
    bool is_packed = ptx_types[l->mnemonic->slots[1].type].elements == 2;
    if (is(l, OPCODE_testp)) {
        set_result(l, is_of_class(l, source(l, 1)));
    } else if (is(l, OPCODE_set)) {
        lower_set(l, is_packed);
    } else if (operand(l, 0)->kind != OPERAND_PAIR) {
        set_result(l, combined(l, compare_element(l, 0)));
    } else {
        ir_value first = compare_element(l, 0);
        ir_value second = is_packed ? compare_element(l, 1) : negation(l, first);
        set_results(l, combined(l, first), combined(l, second));
    }
}

void lower_select(lowering *l) {
    ir_value condition = source(l, 3);
    if (is(l, OPCODE_slct) && type_of(l, 1) == PTX_S32) {
        condition = op2(l, OP_LE_S, narrow(l, 0), condition);
    } else if (is(l, OPCODE_slct)) {
        condition =
            op2(l, OP_FLE, narrow(l, 0), float_element(l, condition, PTX_F32, 0, has(l, "ftz")));
    }
    set_result(l, choose(l, condition, source(l, 1), source(l, 2)));
}
