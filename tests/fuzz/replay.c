/* Runs a fuzz target on the given files, without libFuzzer. */
#include "fuzz/target.h"
#include "support/support.h"

#include <stdlib.h>

static void replay(void **state) {
    size_t size = 0;
    char *input = read_file(*state, &size);
    assert_int_equal(LLVMFuzzerTestOneInput((const uint8_t *)input, size), 0);
    free(input);
}

int main(int argc, char **argv) {
    struct CMUnitTest *tests = calloc((size_t)argc, sizeof *tests);
    if (!tests) return EXIT_FAILURE;
    for (int i = 1; i < argc; i++)
        tests[i - 1] =
            (struct CMUnitTest){.name = argv[i], .test_func = replay, .initial_state = argv[i]};
    int failed = run_test_list(tests, (size_t)argc - 1, 1, argv);
    free(tests);
    return failed;
}
