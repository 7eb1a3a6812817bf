/* Runs a table of instruction forms: each row is one test and one module. */
#pragma once

#include "form.h"

/* main's result. `rounds` is how many sets of constant operands each form gets. */
#define RUN_FAMILY(rows, rounds, argc, argv)                                                       \
    run_family(rows, sizeof(rows) / sizeof *(rows), rounds, argc, argv)

int run_family(const form_row *rows, size_t count, int rounds, int argc, char **argv);
