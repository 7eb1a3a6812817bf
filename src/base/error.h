/* Fills a caller's cudrv_error. Every function here accepts a NULL one. */
#pragma once

#include "base/text.h"
#include "cudrv.h"

/* Marks a function that is rarely called, so that its callers' other paths are the fast ones. */
#ifdef __GNUC__
#define COLD __attribute__((cold))
#else
#define COLD
#endif

/* Writes the record and returns `status`, for `return fail(error, ...)`. */
COLD cudrv_status fail(cudrv_error *error, cudrv_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Adds to the message of a record that `fail` has written. */
void error_add(cudrv_error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_add_list(cudrv_error *error, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
