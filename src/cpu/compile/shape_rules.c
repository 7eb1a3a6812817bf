#include "cpu/compile/shape_rules.h"

static const value_shape uniform = {.kind = SHAPE_UNIFORM};
static const value_shape varying = {.kind = SHAPE_VARYING};

bool same_shape(const value_shape *a, const value_shape *b) {
    return a->kind == b->kind && a->spread.scale == b->spread.scale &&
           a->spread.index_is_signed == b->spread.index_is_signed &&
           memcmp(a->spread.stride, b->spread.stride, sizeof a->spread.stride) == 0;
}

/* The narrow value a + b * factor. A uniform one has strides of zero. */
static value_shape narrow_sum(const value_shape *a, const value_shape *b, uint64_t factor) {
    value_shape sum = uniform;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t stride =
            (uint32_t)a->spread.stride[axis] + (uint32_t)b->spread.stride[axis] * (uint32_t)factor;
        sum.spread.stride[axis] = (int32_t)stride;
        if (stride != 0) sum.kind = SHAPE_AFFINE;
    }
    return sum;
}

static value_shape scaled(const ir_op *op, value_shape shape, uint64_t factor) {
    if (!op->wide) return narrow_sum(&uniform, &shape, factor);
    shape.spread.scale = (int64_t)((uint64_t)shape.spread.scale * factor);
    return shape;
}

/* A wide value has room for one index, so one side must be uniform. */
static value_shape sum(const ir_op *op, const value_shape *a, const value_shape *b, uint64_t sign) {
    if (!op->wide) return narrow_sum(a, b, sign);
    if (b->kind != SHAPE_AFFINE) return *a;
    return a->kind != SHAPE_AFFINE ? scaled(op, *b, sign) : varying;
}

static value_shape widened(value_shape shape, bool is_signed) {
    shape.spread.scale = 1;
    shape.spread.index_is_signed = is_signed;
    return shape;
}

/* At least one input is affine, and none is varying. */
static value_shape from_affine(const ir_builder *builder, const value_shape *shapes,
                               const ir_op *op) {
    ir_value second = op->input_count > 1 ? op_input(op, 1) : 0;
    const value_shape *a = &shapes[op_input(op, 0)];
    const value_shape *b = &shapes[second];
    const ir_value_info *left = value_info(builder, op_input(op, 0));
    const ir_value_info *right = value_info(builder, second);
    switch (op->code) {
    case OP_MOVE: return *a;
    case OP_ADD: return sum(op, a, b, 1);
    case OP_SUB: return sum(op, a, b, UINT64_MAX);
    case OP_MUL:
        if (left->is_constant) return scaled(op, *b, left->bits);
        return right->is_constant ? scaled(op, *a, right->bits) : varying;
    case OP_SHL:
        return right->is_constant ? scaled(op, *a, apply_SHL64(1, (uint32_t)right->bits, 0))
                                  : varying;
    case OP_WIDEN_U:
    case OP_WIDEN_S: return op->wide ? varying : widened(*a, op->code == OP_WIDEN_S);
    case OP_TRUNCATE:
        return op->wide ? narrow_sum(&uniform, a, (uint64_t)a->spread.scale) : varying;
    default: return varying;
    }
}

value_shape shape_of_result(const ir_builder *builder, const value_shape *shapes, const ir_op *op) {
    if (op->code == OP_SPREAD) return (value_shape){SHAPE_AFFINE, *op->spread};
    bool same_for_same_inputs =
        op->code <= OP_CLOCK || (op->code == OP_LOAD && !is_guarded_load(op) &&
                                 !may_reach_local_memory(builder->program, op));
    if (!same_for_same_inputs) return varying;

    /* An input that nothing has written yet holds junk, which may as well be uniform. */
    shape_kind widest = SHAPE_UNIFORM;
    for (uint32_t i = 0; i < op->input_count; i++)
        widest = MAX(widest, shapes[op_input(op, i)].kind);
    if (widest == SHAPE_AFFINE) return from_affine(builder, shapes, op);
    return widest == SHAPE_UNIFORM ? uniform : varying;
}
