/* Runs the `cudrv` command as a user would, and keeps what it printed. */
#pragma once

#include "support/support.h"

/* Both texts last until the next run. */
typedef struct {
    int status;
    const char *out;
    const char *err;
} finished;

/* `words` ends with NULL, and `input` is the program's standard input. */
finished run_program(const char *input, const char *const *words);

#define CUDRV_FED(input, ...) run_program(input, (const char *[]){CUDRV_COMMAND, __VA_ARGS__, NULL})
#define CUDRV(...) CUDRV_FED("", __VA_ARGS__)
