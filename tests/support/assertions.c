#include "support/support.h"

cudrv_error test_error;

void check_ok(cudrv_status status, const char *file, int line) {
    if (status == CUDRV_OK) return;
    print_error("%s: %s\n", cudrv_status_name(status), test_error.message);
    _fail(file, line);
}

void check_words(const char *text, const char *const *words, const char *file, int line) {
    for (; *words; words++) {
        if (strstr(text, *words)) continue;
        print_error("\"%s\" is not in: %s\n", *words, text);
        _fail(file, line);
    }
}

void check_failure(cudrv_status status, cudrv_status expected, const char *const *words,
                   const char *file, int line) {
    if (status != expected) {
        print_error("expected %s, got %s: %s\n", cudrv_status_name(expected),
                    cudrv_status_name(status), status == CUDRV_OK ? "" : test_error.message);
        _fail(file, line);
    }
    _assert_int_equal((unsigned)test_error.status, (unsigned)expected, file, line);
    check_words(test_error.message, words, file, line);
    test_error.status = CUDRV_OK; /* so that a later failure has to write its own record */
}
