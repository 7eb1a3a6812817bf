#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void append(text *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (to->size + size >= to->capacity) {
        to->capacity = 2 * (to->size + size + 1);
        char *grown = realloc(to->bytes, to->capacity);
        if (!grown) abort();
        to->bytes = grown;
    }
    va_start(arguments, format);
    to->size += (size_t)vsnprintf(to->bytes + to->size, size + 1, format, arguments);
    va_end(arguments);
}

static size_t choices(const char *group) {
    size_t count = 1;
    for (; *group != ')' && *group != '>'; group++) count += *group == '|';
    return count;
}

static size_t joint_choices(const char *pattern) {
    const char *group = strchr(pattern, '<');
    return group ? choices(group) : 1;
}

size_t pattern_count(const char *pattern) {
    size_t count = joint_choices(pattern);
    for (; (pattern = strchr(pattern, '(')) != NULL; pattern++) count *= choices(pattern);
    return count;
}

/* Returns what follows the group. */
static const char *append_choice(text *to, const char *group, size_t choice) {
    const char *start = group + 1;
    for (; choice > 0; choice--) start = strchr(start, '|') + 1;
    append(to, "%.*s", (int)strcspn(start, "|)>"), start);
    return strpbrk(start, ")>") + 1;
}

text pattern_spelling(const char *pattern, size_t index) {
    text spelling = {0};
    size_t joint = index % joint_choices(pattern);
    index /= joint_choices(pattern);
    while (*pattern) {
        if (*pattern == '<') {
            pattern = append_choice(&spelling, pattern, joint);
        } else if (*pattern == '(') {
            size_t count = choices(pattern);
            pattern = append_choice(&spelling, pattern, index % count);
            index /= count;
        } else {
            append(&spelling, "%c", *pattern++);
        }
    }
    return spelling;
}
