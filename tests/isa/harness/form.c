#include "form.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORD_NAME(word) #word,
static const char *const word_names[] = {WORDS(WORD_NAME)};

static void read_words(form *f) {
    int type_count = 0;
    for (const char *word = f->code.bytes; *word;) {
        size_t length = 0;
        while (isalnum((unsigned char)word[length])) length++;
        const type *named = type_named(word, length);
        if (named && type_count < MAX_TYPES) f->types[type_count++] = named;
        for (int i = 0; i < WORD_COUNT; i++)
            f->words[i] |= strlen(word_names[i]) == length && !memcmp(word_names[i], word, length);
        word += length ? length : 1;
    }
}

static const type *type_in_signature(const form *f, const char *word, size_t length) {
    if (isdigit((unsigned char)*word)) return f->types[*word - '0'];
    if (*word != 'w') return type_named(word, length);
    if (!f->types[0]) abort();
    char doubled[16];
    int size =
        snprintf(doubled, sizeof doubled, "%c%d", f->types[0]->name[0], 2 * f->types[0]->bits);
    return type_named(doubled, (size_t)size);
}

static void read_signature(form *f, const char *word) {
    bool past_results = false;
    while (*word) {
        size_t length = strcspn(word, " ");
        if (*word == '=')
            past_results = true;
        else if (past_results)
            f->operands[f->operand_count++].type = type_in_signature(f, word, length);
        else
            f->results[f->result_count++].type = type_in_signature(f, word, length);
        word += length + (word[length] == ' ');
    }
}

static void append_operands(form *f) {
    append(&f->code, f->result_count == 2 ? " $r|$s" : " $r");
    for (int i = 0; i < f->operand_count; i++) append(&f->code, ", $%c", 'a' + i);
}

static void read_decorations(form *f) {
    for (const char *at = f->code.bytes; (at = strchr(at, '$')) != NULL; at++) {
        if (at[1] == 'w' || at[1] == 'm') continue;
        operand *named = at[1] >= 'r' ? &f->results[at[1] - 'r'] : &f->operands[at[1] - 'a'];
        named->negated = at[-1] == '!' || at[-1] == '-';
        named->selector = at[2] == '.' ? at + 3 : NULL;
    }
}

form form_of(const form_row *row, size_t index) {
    form f = {.code = pattern_spelling(row->pattern, index)};
    read_words(&f);
    read_signature(&f, row->signature);
    if (!strchr(f.code.bytes, '$')) append_operands(&f);
    read_decorations(&f);
    return f;
}

int bits_of(const trial *t, int position) {
    return t->form->types[position]->bits;
}

bool is_signed(const trial *t, int position) {
    return t->form->types[position]->kind == KIND_SIGNED;
}
