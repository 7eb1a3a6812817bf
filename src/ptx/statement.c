/* The statements of a function's body. */
#include "ptx/parser.h"

#include "base/numbers.h"

#include <stdlib.h>

/* Forms that only older PTX may use. */
static void refuse_withdrawn(ptx_parser *parser, const ptx_token *where,
                             const ptx_mnemonic *mnemonic) {
    const ptx_module *module = parser->module;
    if (mnemonic->opcode == OPCODE_mad && mnemonic->types[0] == PTX_F32 &&
        !ptx_has(mnemonic, "rn|rz|rm|rp") && module->version >= 32 && module->target >= 20)
        parser_fail(parser, where, "\"%s\" needs a rounding, such as .rn, since PTX 3.2",
                    mnemonic->text);
    if ((mnemonic->opcode == OPCODE_shfl || mnemonic->opcode == OPCODE_vote) &&
        !ptx_has(mnemonic, "sync") && module->version >= 64 && module->target >= 70)
        parser_fail(parser, where, "\"%s\" needs .sync for sm_70 and later, since PTX 6.4",
                    mnemonic->text);
}

/* mnemonic = name directive* */
static const ptx_mnemonic *parse_mnemonic(ptx_parser *parser) {
    ptx_token start = parser->token;
    if (start.kind != TOKEN_NAME) parser_expected(parser, "an instruction, a declaration or \"}\"");
    char text[512];
    size_t length = 0;
    do {
        ptx_token part = parser_advance(parser);
        if (part.length > sizeof text - length)
            parser_fail(parser, &start, "unknown instruction \"%.*s\"", TOKEN_TEXT(start));
        memcpy(text + length, part.start, part.length);
        length += part.length;
    } while (parser->token.kind == TOKEN_DIRECTIVE);

    const ptx_mnemonic *mnemonic = map_get(&parser->mnemonics, text, length);
    if (mnemonic) return mnemonic;
    arena *memory = &parser->module->memory;
    char cause[600];
    text_buffer why = text_over(cause, sizeof cause);
    parser_count(parser, sizeof *mnemonic + 2 * length);
    mnemonic = ptx_decode(memory, arena_string(memory, text, length), &why);
    if (!mnemonic) parser_fail(parser, &start, "%s", cause);
    refuse_withdrawn(parser, &start, mnemonic);
    if (parser->maps_f64_to_f32 && ptx_has(mnemonic, "f64"))
        parser_unsupported(parser, "the CPU device does not map f64 to f32, as the .target asks");
    map_put(memory, &parser->mnemonics, mnemonic->text, length, (void *)mnemonic);
    return mnemonic;
}

/* call = ("(" results ")" ",")? target ("," "(" arguments ")")? ("," prototype-or-table)? */
static void parse_call(ptx_parser *parser, ptx_operand *operands) {
    operands[CALL_RESULTS] = operands[CALL_ARGUMENTS] = (ptx_operand){.kind = OPERAND_LIST};
    if (parser_accept(parser, "(")) {
        operands[CALL_RESULTS] = parse_operand_list(parser, ")");
        parser_expect(parser, ",");
    }
    operands[CALL_TARGET] = parse_operand(parser);
    if (!parser_accept(parser, ",")) return;
    if (parser_accept(parser, "(")) {
        operands[CALL_ARGUMENTS] = parse_operand_list(parser, ")");
        if (!parser_accept(parser, ",")) return;
    }
    /* The target is checked against the call itself when it runs, so the hint is not kept. */
    if (scope_find(parser, &parser->token).variable) {
        parser_advance(parser);
    } else {
        scope_use_label(parser, ARENA_NEW(&parser->scratch, uint32_t, 1), false);
    }
}

static void parse_one_operand(ptx_parser *parser, const ptx_slot *slot, ptx_operand *out) {
    if (slot->operand_class == 'L' || slot->operand_class == 'T') {
        out->kind = OPERAND_LABEL;
        scope_use_label(parser, &out->index, slot->operand_class == 'T');
    } else {
        *out = parse_operand(parser);
    }
}

/* starts[0] is the mnemonic's token; the operands' follow it. */
static void parse_operands(ptx_parser *parser, ptx_instruction *instruction, ptx_token *starts) {
    const ptx_mnemonic *mnemonic = instruction->mnemonic;
    parser_count(parser, sizeof *instruction + mnemonic->slot_count * sizeof(ptx_operand));
    instruction->operands = ARENA_NEW(&parser->module->memory, ptx_operand, mnemonic->slot_count);
    if (mnemonic->opcode == OPCODE_call) {
        parse_call(parser, instruction->operands);
        instruction->operand_count = CALL_ARGUMENTS + 1;
    } else if (!parser_at(parser, ";") && mnemonic->slot_count > 0) {
        do {
            uint32_t i = instruction->operand_count++;
            if (i == mnemonic->slot_count)
                parser_fail(parser, &parser->token, "\"%s\" takes %u operands, and has more",
                            mnemonic->text, i);
            starts[i + 1] = parser->token;
            parse_one_operand(parser, &mnemonic->slots[i], &instruction->operands[i]);
        } while (parser_accept(parser, ","));
    }
    parser_expect(parser, ";");
}

static void parse_guard(ptx_parser *parser, ptx_instruction *instruction) {
    ptx_token start = parser->token;
    instruction->guard_negated = parser_accept(parser, "!");
    ptx_token name = parser_name(parser);
    const register_name *named = scope_find(parser, &name).named;
    if (!named || named->type != PTX_PRED)
        parser_fail(parser, &start, "\"%.*s\" is not a declared .pred register", TOKEN_TEXT(name));
    instruction->guarded = true;
    instruction->guard = named->index;
}

static void append(ptx_parser *parser, const ptx_instruction *instruction) {
    function_state *body = &parser->body;
    ptx_function *function = body->function;
    if (function->instruction_count == body->instruction_capacity) {
        uint32_t capacity = MAX(16, body->instruction_capacity + body->instruction_capacity / 2);
        ptx_instruction *grown = realloc(function->instructions, capacity * sizeof *grown);
        if (!grown) arena_out_of_memory(&parser->scratch);
        function->instructions = grown;
        body->instruction_capacity = capacity;
    }
    function->instructions[function->instruction_count++] = *instruction;
}

/* instruction = ("@" "!"? predicate)? mnemonic (operand ("," operand)*)? ";" */
static void parse_instruction(ptx_parser *parser) {
    ptx_instruction instruction = {.source_line = parser->source_line,
                                   .source_file = (uint16_t)parser->source_file};
    if (parser_accept(parser, "@")) parse_guard(parser, &instruction);
    ptx_token starts[PTX_MAX_OPERANDS + 1];
    starts[0] = parser->token;
    instruction.line = parser->token.line;
    instruction.mnemonic = parse_mnemonic(parser);
    if (instruction.mnemonic->form->missing) {
        parser_count(parser, sizeof instruction);
        skip_operands(parser);
    } else {
        parse_operands(parser, &instruction, starts);
        verify_operands(parser, &instruction, starts);
    }
    append(parser, &instruction);
}

/* label = name ":" (".branchtargets" ... | ".calltargets" ... | ".callprototype" ...)? */
static void parse_label(ptx_parser *parser) {
    function_state *body = &parser->body;
    scope_bind(parser, BINDING_LABEL, parser_advance(parser))->label = body->labels.count;
    parser_expect(parser, ":");
    ptx_label label = {.position = body->function->instruction_count};
    if (parser_accept(parser, ".branchtargets")) {
        scope_use_branch_targets(parser, &label);
    } else if (parser_accept(parser, ".callprototype")) {
        parse_prototype(parser);
    } else if (parser_accept(parser, ".calltargets")) {
        do parse_function_name(parser);
        while (parser_accept(parser, ","));
        parser_expect(parser, ";");
    }
    LIST_ADD(&parser->scratch, body->labels, label);
}

/* ".loc" file line column ("," "function_name" label offset "," "inlined_at" file line column)? */
static void parse_location(ptx_parser *parser) {
    parser->source_file = parser_number(parser);
    parser->source_line = parser_number(parser);
    parser_number(parser);
    while (parser_accept(parser, ",")) {
        if (parser_accept(parser, "inlined_at")) {
            for (int i = 0; i < 3; i++) parser_number(parser);
        } else {
            parser_expect(parser, "function_name");
            parser_advance(parser);
            parse_offset(parser);
        }
    }
}

static void parse_directive(ptx_parser *parser) {
    if (parser_accept(parser, ".loc")) {
        parse_location(parser);
    } else if (parser_accept(parser, ".pragma")) {
        parser_skip_pragma(parser);
    } else if (parser_accept(parser, ".file")) {
        parse_file_directive(parser);
    } else {
        bool is_extern = parser_accept(parser, ".extern");
        if (!at_declaration(parser))
            parser_expected(parser, "an instruction, a declaration or \"}\"");
        parse_declaration(parser, is_extern);
    }
}

static bool at_label(const ptx_parser *parser) {
    if (parser->token.kind != TOKEN_NAME || *parser->lexer.next == '.') return false;
    ptx_token next = parser_peek(parser);
    return token_is(&next, ":");
}

/* block = "{" (block | label | directive | instruction)* "}" */
void parse_block(ptx_parser *parser) {
    scope_mark mark = scope_open(parser);
    parser_expect(parser, "{");
    while (!parser_accept(parser, "}")) {
        if (parser_at(parser, "{")) {
            parse_block(parser);
        } else if (parser->token.kind == TOKEN_DIRECTIVE) {
            parse_directive(parser);
        } else if (at_label(parser)) {
            parse_label(parser);
        } else if (!parser_accept(parser, ";")) {
            parse_instruction(parser);
        }
    }
    scope_close(parser, mark);
}
