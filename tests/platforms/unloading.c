/* A host that lets go of the shared library must not take the code from under its threads. */
#include "base/os.h"
#include "support/support.h"

static os_library *open_library(void) {
    char words[512];
    text_buffer reason = text_over(words, sizeof words);
    os_library *library = os_library_open(SHARED_LIBRARY, &reason);
    if (!library) fail_msg("%s", words);
    return library;
}

/* Calls the shared library's function, and not the one of that name in this program. */
#define CALL(library, function, ...)                                                               \
    assert_ok(                                                                                     \
        ((__typeof__(&function))os_library_symbol(library, #function))(__VA_ARGS__, &test_error))

TEST(the_library_stays_loaded_once_it_has_threads) {
    static const char ptx[] = ".version 6.3\n.target sm_52\n.address_size 64\n.entry k() { ret; }";
    cudrv_launch_config shape = cudrv_launch_1d(1, 1);
    cudrv_context context;
    cudrv_module module;
    cudrv_kernel kernel;
    os_library *library = open_library();
    CALL(library, cudrv_context_create, CUDRV_DEVICE_CPU, 0, &context);
    CALL(library, cudrv_module_load, context, ptx, strlen(ptx), &module);
    CALL(library, cudrv_module_kernel, module, "k", &kernel);
    CALL(library, cudrv_launch, kernel, &shape, NULL, 0);
    os_library_close(library);

    library = open_library();
    CALL(library, cudrv_context_sync, context);
    CALL(library, cudrv_context_destroy, context);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_stays_loaded_once_it_has_threads),
    };
    return RUN_TESTS(tests, argc, argv);
}
