#include "suite.h"

#include <stdio.h>
#include <stdlib.h>

const char *ptx_folder(int argc, char **argv) {
    return argc == 3 && strcmp(argv[1], "--write-ptx") == 0 ? argv[2] : NULL;
}

void save_ptx(const char *folder, const char *name, text ptx) {
    text path = {0};
    append(&path, "%s/%s.ptx", folder, name);
    FILE *file = fopen(path.bytes, "wb");
    if (!file || fputs(ptx.bytes, file) == EOF || fclose(file) != 0) {
        perror(path.bytes);
        exit(EXIT_FAILURE);
    }
    free(path.bytes);
    free(ptx.bytes);
}

char *read_test_ptx(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, CUDRV_SOURCE_DIR "/tests/isa/%s/%s.ptx", folder, name);
    return read_file(path, NULL);
}

cudrv_module load_text(text ptx) {
    cudrv_module module;
    cudrv_status status =
        cudrv_module_load(shared_context(), ptx.bytes, ptx.size, &module, &test_error);
    free(ptx.bytes);
    assert_ok(status);
    return module;
}

void add_test(test_list *list, const char *name, CMUnitTestFunction run, const void *state) {
    if (list->count == MAX_TESTS) abort();
    list->tests[list->count++] =
        (struct CMUnitTest){.name = name, .test_func = run, .initial_state = (void *)state};
}

int run_added_tests(const test_list *list, int argc, char **argv) {
    return run_test_list(list->tests, list->count, argc, argv);
}
