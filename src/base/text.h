/* Builds messages in a fixed buffer. The result is always NUL-terminated UTF-8,
 * whatever bytes a user's names and paths hold. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE(string, first) __attribute__((format(gnu_printf, string, first)))
#elif defined(__GNUC__)
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#else
#define PRINTF_LIKE(string, first)
#endif

typedef struct {
    char *data;
    size_t capacity;
    size_t length;
    bool cut; /* something did not fit, so nothing more is added */
} text_buffer;

/* Starts an empty text in `data`; capacity is at least 1. */
text_buffer text_over(char *data, size_t capacity);

void text_add(text_buffer *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_add_list(text_buffer *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* The length of the valid UTF-8 character at `bytes`, or 0 if there is none. */
size_t utf8_character_length(const char *bytes, size_t available);
