/* A value has one shape for all its writes, so a register that is used over and over would lose
 * it. Here each write that its block overwrites gets a value of its own. */
#include "cpu/compile/passes.h"

typedef struct {
    uint32_t writes_left; /* in the current block */
    ir_value stand_in;    /* that holds its contents for now, or 0 */
} value_state;

static void rename_in_block(ir_builder *builder, const ir_block *block, value_state *states) {
    for (const ir_op *op = block->first; op; op = op->next) {
        for (uint32_t i = 0; i < op->result_count; i++) states[op->operands[i]].writes_left++;
    }
    for (ir_op *op = block->first; op; op = op->next) {
        ir_value *inputs = op_inputs(op);
        for (uint32_t i = 0; i < op->input_count; i++) {
            if (states[inputs[i]].stand_in) inputs[i] = states[inputs[i]].stand_in;
        }
        for (uint32_t i = 0; i < op->result_count; i++) {
            value_state *state = &states[op->operands[i]];
            bool wide = value_info(builder, op->operands[i])->wide;
            state->stand_in = --state->writes_left > 0 ? new_value(builder, wide) : 0;
            if (state->stand_in) op->operands[i] = state->stand_in;
        }
    }
}

void rename_overwritten(ir_builder *builder) {
    value_state *states = ARENA_NEW(&builder->scratch, value_state, builder->program->values.count);
    for (uint32_t number = 0; number < builder->program->blocks.count; number++)
        rename_in_block(builder, block_at(builder, number), states);
}
