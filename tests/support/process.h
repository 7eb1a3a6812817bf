/* Runs programs from a test, on every platform. `words` ends with NULL. */
#pragma once

#include "support/support.h"

#include <stdio.h>

/* Both texts last until the next run, and their lines end in \n everywhere. */
typedef struct {
    int status;
    const char *out;
    const char *err;
} finished;

/* Gives the program `input` as its standard input, and keeps what it printed. One whose path
 * starts with the build folder runs under the build's emulator, if there is one. Under Wine, no
 * other can run. */
finished run_program(const char *input, const char *const *words);

/* The same, with no input, and with its standard output going to a file. */
finished run_program_into(const char *path, const char *const *words);

/* Runs a program of this build on the test's own streams, and returns its exit status. */
int run_built_program(const char *const *words);

/* Runs `body` in a child of `fork`, and fails the test if it does. On Windows it skips the test. */
void in_forked_child(void (*body)(void));

/* An empty text file, open for reading and writing, that is gone once it is closed. */
FILE *temporary_file(void);
