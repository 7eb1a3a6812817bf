/* Real calls, made of jumps. A function that is not inlined is lowered once. Its callers pass
 * words in shared values, and a number by which it finds its way back. A caller that could be
 * entered again first saves its live values on the thread's stack. */
#include "cpu/compile/liveness.h"
#include "cpu/compile/lower/lower.h"

typedef struct {
    const ptx_function *function;
    const ptx_instruction *first_call;
    const ir_origin *origin;
    uint32_t entry, exit;
    ir_value return_number;
    number_list returns; /* a block for each call */
} outlined_function;

typedef struct {
    outlined_function *callee;
    const ir_origin *origin;
    uint32_t before, after; /* until they are linked, one jumps straight to the other */
    bool saves;
} call_site;

struct call_graph {
    map by_index;
    LIST(outlined_function *) functions;
    LIST(call_site) sites;
    LIST(ir_value) words;
    ir_value stack, return_number;
};

static call_graph *graph_of(lowering *l) {
    if (!l->calls) {
        l->calls = ARENA_NEW(&l->ir->scratch, call_graph, 1);
        l->calls->stack = new_value(l->ir, false);
        l->calls->return_number = new_value(l->ir, false);
    }
    return l->calls;
}

static outlined_function *outlined_for(lowering *l, const ptx_function *function) {
    call_graph *graph = graph_of(l);
    outlined_function *found = map_get(&graph->by_index, &function->index, sizeof function->index);
    if (found) return found;
    found = ARENA_NEW(&l->ir->scratch, outlined_function, 1);
    *found =
        (outlined_function){function, l->instruction, l->ir->origin, .entry = new_block(l->ir)};
    map_put(&l->ir->scratch, &graph->by_index, &function->index, sizeof function->index, found);
    LIST_ADD(&l->ir->scratch, graph->functions, found);
    return found;
}

typedef enum { SEND, RECEIVE } direction;

static void transfer(lowering *l, direction way, packet *packets, uint32_t count) {
    call_graph *graph = l->calls;
    uint32_t next = 0;
    for (packet *contents = packets; contents < packets + count; contents++) {
        for (uint32_t i = 0; i < contents->count; i++, next++) {
            if (next == graph->words.count)
                LIST_ADD(&l->ir->scratch, graph->words, new_value(l->ir, true));
            ir_value *word = &contents->words[i];
            if (way == SEND) emit_move(l->ir, graph->words.items[next], resize(l, *word, true));
            if (way == RECEIVE)
                *word = copy_of(l, resize(l, graph->words.items[next], is_wide(l, *word)));
        }
    }
}

void call_outlined(lowering *l, const ptx_function *callee, packet *formals) {
    call_site site = {outlined_for(l, callee), l->ir->origin, .saves = l->instance->reentrant};
    transfer(l, SEND, formals + callee->result_count, callee->param_count);
    emit_move(l->ir, l->calls->stack, l->instance->top);
    site.before = l->ir->block;
    site.after = new_block(l->ir);
    continue_in(l, site.after);
    transfer(l, RECEIVE, formals, callee->result_count);
    LIST_ADD(&l->ir->scratch, l->calls->sites, site);
}

static void lower_outlined(lowering *l, outlined_function *outlined) {
    const ptx_function *function = outlined->function;
    l->ir->block = outlined->entry;
    l->ir->origin = outlined->origin;
    l->instruction = outlined->first_call;
    l->mnemonic = l->instruction->mnemonic;

    outlined->return_number = copy_of(l, l->calls->return_number);
    ir_value stack_at_entry = copy_of(l, l->calls->stack);
    packet *formals = new_formals(l, function);
    transfer(l, RECEIVE, formals + function->result_count, function->param_count);
    function_instance instance = {.function = function, .reentrant = true};
    expand_function(l, &instance, stack_at_entry, formals);
    transfer(l, SEND, formals, function->result_count);
    emit_move(l->ir, l->calls->stack, stack_at_entry);
    outlined->return_number = copy_of(l, outlined->return_number); /* a use, to keep it live */
    outlined->exit = l->ir->block;
}

/* The caller's own values that are needed after the call. */
static number_list values_to_save(lowering *l, const liveness *live, const bool *is_transfer,
                                  const call_site *site) {
    number_list saved = {0};
    const number_list *needed = &live->live_in[site->after];
    for (uint32_t i = 0; i < needed->count && site->saves; i++) {
        if (!is_transfer[needed->items[i]]) LIST_ADD(&l->ir->scratch, saved, needed->items[i]);
    }
    return saved;
}

static void link_site(lowering *l, const call_site *site, number_list saved) {
    call_graph *graph = l->calls;
    uint64_t bytes = (uint64_t)8 * saved.count;
    l->ir->origin = site->origin;
    l->ir->block = site->before;
    ir_value area = site->saves ? push_stack(l, graph->stack, narrow(l, bytes), 8) : 0;
    for (uint32_t i = 0; i < saved.count; i++)
        emit_store(l, place_in(l, area, (int64_t)8 * i, PTX_LOCAL),
                   is_wide(l, saved.items[i]) ? 8 : 4, 0, saved.items[i]);
    emit_move(l->ir, graph->return_number, narrow(l, site->callee->returns.count));
    emit_jump(l->ir, site->callee->entry);

    l->ir->block = new_block(l->ir);
    LIST_ADD(&l->ir->scratch, site->callee->returns, l->ir->block);
    area = op2k(l, OP_SUB, graph->stack, bytes);
    for (uint32_t i = 0; i < saved.count; i++) {
        memory_place place = place_in(l, area, (int64_t)8 * i, PTX_LOCAL);
        emit_move(l->ir, saved.items[i],
                  emit_load(l, place, is_wide(l, saved.items[i]) ? 8 : 4, 0));
    }
    emit_jump(l->ir, site->after);
}

static void link_sites(lowering *l) {
    call_graph *graph = l->calls;
    liveness live = find_liveness(l->ir);
    if (!live.is_exact) builder_count(l->ir, IR_MAX_SIZE);
    bool *is_transfer = ARENA_NEW(&l->ir->scratch, bool, l->ir->program->values.count);
    for (uint32_t i = 0; i < graph->words.count; i++) is_transfer[graph->words.items[i]] = true;
    for (uint32_t i = 0; i < graph->sites.count; i++) {
        const call_site *site = &graph->sites.items[i];
        link_site(l, site, values_to_save(l, &live, is_transfer, site));
    }
}

void finish_outlined_functions(lowering *l) {
    call_graph *graph = l->calls;
    if (!graph) return;
    for (uint32_t i = 0; i < graph->functions.count; i++)
        lower_outlined(l, graph->functions.items[i]);
    link_sites(l);
    for (uint32_t i = 0; i < graph->functions.count; i++) {
        const outlined_function *outlined = graph->functions.items[i];
        l->ir->block = outlined->exit;
        l->ir->origin = outlined->origin;
        emit_switch(l->ir, outlined->return_number, outlined->returns.items,
                    outlined->returns.count);
    }
}
