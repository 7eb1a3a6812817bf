/* Text that grows, and the patterns from which the suites spell out instructions. */
#pragma once

#include <stddef.h>

typedef struct {
    char *bytes; /* NUL-terminated once anything is appended; the owner frees it */
    size_t size, capacity;
} text;

void append(text *to, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A pattern stands for many spellings. Each (a|b|) offers a choice of its own, while all
 * the <a|b|> of a pattern choose together. Groups do not nest. */
size_t pattern_count(const char *pattern);
text pattern_spelling(const char *pattern, size_t index);
