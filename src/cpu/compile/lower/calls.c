/* call. A function is inlined unless it is recursive, or the kernel has grown too large. */
#include "cpu/compile/addresses.h"
#include "cpu/compile/lower/lower.h"

enum { MAX_INLINE_DEPTH = 48, INLINE_BUDGET = 1 << 20 };

void expand_function(lowering *l, function_instance *instance, ir_value free_from,
                     packet *formals) {
    const ptx_function *function = instance->function;
    function_instance *caller = l->instance;
    const ptx_instruction *call = l->instruction;
    const ir_origin *origin = l->ir->origin;

    l->instance = instance;
    enter_frame(l, free_from);
    /* The results come in as zeros, so that each has one first write. */
    for (uint32_t i = 0; i < function->result_count + function->param_count; i++) {
        ptx_operand formal = operand_for_formal(l, function->variables[i]);
        if (ptx_is_variadic(function->variables[i])) {
            emit_move(l->ir, instance->slots[i].words, formals[i].words[0]);
        } else {
            write_packet(l, &formal, &formals[i]);
        }
    }
    lower_body(l);
    l->instruction = call;
    l->mnemonic = call->mnemonic;
    l->ir->origin = origin;
    for (uint32_t i = 0; i < function->result_count; i++) {
        ptx_operand formal = operand_for_formal(l, function->variables[i]);
        read_packet(l, &formal, &formals[i]);
    }
    l->instance = caller;
}

static bool should_inline(const lowering *l, const ptx_function *callee) {
    if (l->instance->depth >= MAX_INLINE_DEPTH || l->ir->size > INLINE_BUDGET) return false;
    for (const function_instance *outer = l->instance; outer; outer = outer->caller) {
        if (outer->function == callee) return false;
    }
    return true;
}

static void invoke(lowering *l, const ptx_function *callee, packet *formals) {
    if (!callee->has_body) {
        call_builtin(l, callee, formals);
    } else if (should_inline(l, callee)) {
        function_instance instance = {.function = callee,
                                      .caller = l->instance,
                                      .depth = l->instance->depth + 1,
                                      .reentrant = l->instance->reentrant};
        expand_function(l, &instance, l->instance->top, formals);
    } else {
        call_outlined(l, callee, formals);
    }
}

packet *new_formals(lowering *l, const ptx_function *function) {
    uint32_t count = function->result_count + function->param_count;
    packet *formals = ARENA_NEW(&l->ir->scratch, packet, count);
    for (uint32_t i = 0; i < count; i++) formals[i] = new_packet(l, function->variables[i]);
    return formals;
}

static void call_function(lowering *l, const ptx_function *callee) {
    if (callee->alias_of) callee = callee->alias_of;
    const ptx_operand *results = operand(l, CALL_RESULTS);
    const ptx_operand *arguments = operand(l, CALL_ARGUMENTS);
    packet *formals = new_formals(l, callee);
    for (uint32_t i = 0; i < arguments->index; i++) {
        packet *formal = &formals[results->index + i];
        if (ptx_is_variadic(callee->variables[results->index + i])) {
            formal->words[0] = read_operand(l, &arguments->items[i], PTX_B32);
        } else {
            read_packet(l, &arguments->items[i], formal);
        }
    }
    invoke(l, callee, formals);
    for (uint32_t i = 0; i < results->index; i++) write_packet(l, &results->items[i], &formals[i]);
}

static bool sizes_match(const lowering *l, const ptx_operand *list, ptx_variable *const *formals) {
    for (uint32_t i = 0; i < list->index; i++) {
        if (ptx_is_variadic(formals[i])) continue;
        const ptx_variable *passed = variable_of(l, &list->items[i]);
        bool is_param = passed && passed->space == PTX_PARAM;
        if (is_param ? passed->size != formals[i]->size : formals[i]->is_array) return false;
    }
    return true;
}

static bool could_be_target(const lowering *l, const ptx_function *function) {
    const ptx_operand *results = operand(l, CALL_RESULTS);
    const ptx_operand *arguments = operand(l, CALL_ARGUMENTS);
    return function->address_taken && !function->is_kernel &&
           (function->has_body || function->alias_of || is_builtin(function)) &&
           function->result_count == results->index && ptx_takes(function, arguments->index) &&
           sizes_match(l, results, function->variables) &&
           sizes_match(l, arguments, function->variables + results->index);
}

/* A pointer can only lead to a function that fits the call; any other is a fault. */
static void call_through_pointer(lowering *l) {
    const ptx_module *module = l->placed->module;
    ir_value pointer = read_operand(l, operand(l, CALL_TARGET), PTX_B64);
    uint32_t done = new_block(l->ir);
    builder_count(l->ir, module->functions.count / 64);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const ptx_function *function = module->functions.items[i];
        if (!could_be_target(l, function)) continue;
        uint32_t another = begin_if(l, op2k(l, OP_EQ, pointer, function_address(function)));
        call_function(l, function);
        emit_jump(l->ir, done);
        l->ir->block = another;
    }
    emit_fault(l, OUTCOME_BAD_JUMP);
    continue_in(l, done);
}

void lower_call(lowering *l) {
    const ptx_operand *target = operand(l, CALL_TARGET);
    if (target->kind == OPERAND_FUNCTION) {
        call_function(l, l->placed->module->functions.items[target->index]);
    } else {
        call_through_pointer(l);
    }
}
