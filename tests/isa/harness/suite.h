/* What every suite's main shares. Run as `SUITE --write-ptx FOLDER`, a suite tests nothing
 * and saves its modules there, for ptxas to say whether they are valid. */
#pragma once

#include "support/support.h"
#include "text.h"

/* The oldest version that has every instruction under test. */
#define MODULE_HEADER ".version 8.3\n.target sm_90\n.address_size 64\n"

/* The folder after --write-ptx, or NULL. */
const char *ptx_folder(int argc, char **argv);

/* Frees the text. Exits where the file cannot be written. */
void save_ptx(const char *folder, const char *name, text ptx);

/* tests/isa/<folder>/<name>.ptx, which the caller frees. */
char *read_test_ptx(const char *folder, const char *name);

/* Frees the text. */
cudrv_module load_text(text ptx);

/* Tests that are only known at run time. */
enum { MAX_TESTS = 256 };

typedef struct {
    struct CMUnitTest tests[MAX_TESTS];
    size_t count;
} test_list;

void add_test(test_list *list, const char *name, CMUnitTestFunction run, const void *state);
int run_added_tests(const test_list *list, int argc, char **argv);
