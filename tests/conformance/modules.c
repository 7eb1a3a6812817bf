/* Loading PTX, and finding what is in it. */
#include "support/support.h"

#include <stdio.h>

#define HEADER ".version 6.3\n.target sm_52\n.address_size 64\n"
#define SEVEN_AND(end)                                                                             \
    ".version 6.3" end ".target sm_52 // a comment" end ".address_size 64" end                     \
    ".visible .entry seven(.param .u64 out) {" end ".reg .b64 %rd;" end                            \
    "ld.param.u64 %rd, [out];" end "st.global.u32 [%rd], 7;" end "ret;" end "}"
#define SEVEN SEVEN_AND("\n")

/* Expands to a literal's `image, size`, without the NUL that C adds. */
#define IMAGE(literal) literal, sizeof(literal) - 1

/* The image is loaded from a block of its exact size, which is gone before the launch. */
static void assert_gives_seven(const char *image, size_t size) {
    cudrv_module module;
    char *exact = memcpy(test_malloc(size), image, size);
    cudrv_status status = cudrv_module_load(shared_context(), exact, size, &module, &test_error);
    test_free(exact);
    assert_ok(status);
    cudrv_buffer out = upload(shared_context(), NULL, 4);
    launch(find_kernel(module, "seven"), cudrv_launch_1d(1, 1), ARGS(cudrv_arg_buffer(out)));
    assert_int_equal(first_word(out), 7);
    assert_ok(cudrv_module_destroy(module, &test_error));
}

static cudrv_status try_to_load(const char *image, uint64_t size) {
    cudrv_module module = {1};
    cudrv_status status = cudrv_module_load(shared_context(), image, size, &module, &test_error);
    assert_int_equal(module.id == 0, status != CUDRV_OK);
    return status;
}

TEST(ptx_loads_as_people_save_it) {
    assert_gives_seven(IMAGE(SEVEN));
    assert_gives_seven(IMAGE(SEVEN "\n\0\0\0\0"));
    assert_gives_seven(IMAGE(SEVEN_AND("\r\n")));
    assert_gives_seven(IMAGE(SEVEN_AND("\r")));
    assert_gives_seven(IMAGE("\xEF\xBB\xBF" SEVEN));
    assert_gives_seven(IMAGE("// na\xC3\xAFve \xE2\x80\x94 UTF-8\n" SEVEN));
    assert_gives_seven(IMAGE(SEVEN " /* Latin-1: \xE9 */ // and no line end"));
}

TEST(only_the_given_size_is_read) {
    assert_gives_seven(SEVEN " and what follows it", sizeof SEVEN - 1);
}

TEST(what_is_not_ptx_is_named) {
    assert_fails(try_to_load(IMAGE("\xFF\xFE.\0v\0e\0r\0")), CUDRV_ERR_INVALID_MODULE, "UTF-16");
    assert_fails(try_to_load(IMAGE(".\0v\0e\0r\0")), CUDRV_ERR_INVALID_MODULE, "UTF-16");
    assert_fails(try_to_load(IMAGE("extern \"C\" __global__ void f() {}")),
                 CUDRV_ERR_INVALID_MODULE, "CUDA source", "nvcc -ptx");
    assert_fails(try_to_load(IMAGE("")), CUDRV_ERR_INVALID_MODULE, "empty");
    assert_fails(try_to_load(SEVEN, UINT64_MAX), CUDRV_ERR_INVALID_MODULE, "256 MiB");
}

TEST(a_refusal_carries_the_compilers_log) {
    assert_fails(try_to_load(IMAGE(HEADER ".visible .entry f() {\nfrobnicate;\nret;\n}\n")),
                 CUDRV_ERR_INVALID_MODULE, "line 5", "frobnicate");
    assert_int_equal(test_error.driver_result, 218);
    assert_fails(try_to_load(SEVEN, sizeof SEVEN - 10), CUDRV_ERR_INVALID_MODULE, "line");
    assert_context_works(shared_context());
}

TEST(ptx_newer_than_the_driver_loads) {
    char text[] = SEVEN;
    text[strlen(".version ")] = '9';
    text[strlen(".version 6.")] = '9';
    assert_gives_seven(IMAGE(text));
}

#define FROM_THE_FUTURE(body)                                                                      \
    ".version 99.0\n.target sm_52\n.address_size 64\n.visible .entry f() {\n" body "\n}\n"

TEST(ptx_of_a_later_major_version_loads_unless_it_uses_something_new) {
    cudrv_module module = load_ptx(shared_context(), FROM_THE_FUTURE("ret;"));
    launch(find_kernel(module, "f"), cudrv_launch_1d(1, 1), NULL, 0);
    assert_fails(try_to_load(IMAGE(FROM_THE_FUTURE("teleport;"))), CUDRV_ERR_INVALID_MODULE,
                 ".version 99.0", "older toolkit", "line 5", "teleport");
}

TEST(the_cause_comes_first_where_ptx_is_unsupported) {
    skip_unless_cpu("a driver has its own words");
    const char start[] = "the PTX is not supported on this device: line 3";
    assert_fails(try_to_load(IMAGE(".version 6.3\n.target sm_52\n.address_size 32\n")),
                 CUDRV_ERR_UNSUPPORTED, "32-bit");
    assert_memory_equal(test_error.message, start, sizeof start - 1);
}

TEST(a_name_gives_the_same_handle_again) {
    cudrv_module module = load_ptx_file(shared_context(), TEST_KERNELS);
    assert_int_equal(find_kernel(module, "fill").id, find_kernel(module, "fill").id);
    assert_int_not_equal(find_kernel(module, "fill").id, find_kernel(module, "tally").id);
    cudrv_buffer first, again;
    assert_ok(cudrv_module_global(module, "counter", &first, &test_error));
    assert_ok(cudrv_module_global(module, "counter", &again, &test_error));
    assert_int_equal(first.id, again.id);
}

TEST(an_unknown_name_lists_those_that_exist) {
    cudrv_module module = load_ptx_file(shared_context(), TEST_KERNELS);
    cudrv_kernel kernel = {1};
    cudrv_buffer global = {1};
    assert_fails(cudrv_module_kernel(module, "fil", &kernel, &test_error), CUDRV_ERR_NOT_FOUND,
                 "\"fil\"", "\"fill\"", "\"tally\"");
    assert_null(strstr(test_error.message, "extern"));
    assert_fails(cudrv_module_global(module, "fill", &global, &test_error), CUDRV_ERR_NOT_FOUND,
                 "no global named \"fill\"", "\"counter\"", "\"steps\"");
    assert_fails(cudrv_module_kernel(load_ptx(shared_context(), HEADER), "", &kernel, &test_error),
                 CUDRV_ERR_NOT_FOUND, "no kernels");
    assert_int_equal(kernel.id | global.id, 0);
}

TEST(a_mangled_name_suggests_extern_c) {
    cudrv_module module = load_ptx(shared_context(), HEADER ".visible .entry _Z10scale_rowsv() {\n"
                                                            "ret;\n}\n"
                                                            ".visible .entry _Z5scalev() {\n"
                                                            "ret;\n}\n");
    assert_fails(cudrv_module_kernel(module, "scale", &(cudrv_kernel){0}, &test_error),
                 CUDRV_ERR_NOT_FOUND, "extern \"C\"", "mangled it to \"_Z5scalev\"");
    assert_fails(cudrv_module_kernel(module, "rows", &(cudrv_kernel){0}, &test_error),
                 CUDRV_ERR_NOT_FOUND, "mangled it to \"_Z10scale_rowsv\"");
}

TEST(a_long_name_is_cut_between_characters) {
    char name[6001] = "";
    for (size_t i = 0; i + 1 < sizeof name; i++) name[i] = "\xE2\x82\xAC"[i % 3];
    assert_fails(cudrv_module_kernel(load_ptx(shared_context(), SEVEN), name, &(cudrv_kernel){0},
                                     &test_error),
                 CUDRV_ERR_NOT_FOUND, "\xE2\x82\xAC...\"", "\"seven\"");
}

TEST(a_module_may_have_many_kernels) {
    enum { KERNELS = 1000 };
    static char text[KERNELS * 48] = HEADER;
    size_t length = strlen(text);
    for (int i = 0; i < KERNELS; i++)
        length +=
            snprintf(text + length, sizeof text - length, ".visible .entry k%d() { ret; }\n", i);
    cudrv_module module = load_ptx(shared_context(), text);
    for (int i = 0; i < KERNELS; i++) {
        char name[16];
        snprintf(name, sizeof name, "k%d", i);
        launch(find_kernel(module, name), cudrv_launch_1d(1, 1), NULL, 0);
    }
    assert_fails(cudrv_module_kernel(module, "k", &(cudrv_kernel){0}, &test_error),
                 CUDRV_ERR_NOT_FOUND, "\"k0\"", " more.");
}

TEST(kernels_are_listed_in_the_order_of_the_text) {
    cudrv_module module =
        load_ptx(shared_context(), SEVEN "\n.visible .entry another() {\nret;\n}\n");
    uint32_t count;
    uint64_t size;
    char name[8];
    assert_ok(cudrv_module_kernel_count(module, &count, &test_error));
    assert_int_equal(count, 2);
    assert_ok(cudrv_module_kernel_name(module, 1, name, sizeof name, &size, &test_error));
    assert_string_equal(name, "another");
    assert_ok(cudrv_module_kernel_name(module, 0, name, 4, &size, &test_error));
    assert_string_equal(name, "sev");
    assert_ok(cudrv_module_kernel_name(module, 0, NULL, 0, &size, &test_error));
    assert_int_equal(size, sizeof "seven");
    assert_ok(cudrv_module_kernel_params(module, 0, NULL, 0, &count, &test_error));
    assert_int_equal(count, 1);
    assert_fails(cudrv_module_kernel_name(module, 2, name, sizeof name, &size, &test_error),
                 CUDRV_ERR_OUT_OF_RANGE, "has 2");
    assert_fails(cudrv_module_kernel_params(module, 2, NULL, 0, &count, &test_error),
                 CUDRV_ERR_OUT_OF_RANGE, "has 2");
}

static cudrv_buffer find_global(cudrv_module module, const char *name) {
    cudrv_buffer global;
    assert_ok(cudrv_module_global(module, name, &global, &test_error));
    return global;
}

TEST(globals_are_buffers) {
    cudrv_module module = load_ptx_file(shared_context(), TEST_KERNELS);
    cudrv_buffer counter = find_global(module, "counter"), steps = find_global(module, "steps");
    assert_int_equal(first_word(counter), 41);
    assert_ok(cudrv_buffer_write(steps, 4, &(uint32_t){1000}, 4, &test_error));
    launch(find_kernel(module, "advance"), cudrv_launch_1d(1, 1), NULL, 0);
    launch(find_kernel(module, "tally"), cudrv_launch_1d(2, 2), ARGS(cudrv_arg_buffer(counter)));
    assert_int_equal(first_word(counter), 41 + 1000 + 2);

    assert_fails(cudrv_buffer_write(steps, 12, "x", 1, &test_error), CUDRV_ERR_OUT_OF_RANGE,
                 "size is 12");
    assert_fails(cudrv_buffer_destroy(counter, &test_error), CUDRV_ERR_INVALID_ARGUMENT, "global");
    assert_int_equal(first_word(counter), 1043);
}

TEST(each_module_starts_with_globals_of_its_own) {
    for (int i = 0; i < 20; i++) {
        cudrv_module module = load_ptx_file(shared_context(), TEST_KERNELS);
        launch(find_kernel(module, "advance"), cudrv_launch_1d(1, 1), NULL, 0);
        assert_int_equal(first_word(find_global(module, "counter")), 51);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ptx_loads_as_people_save_it),
        cmocka_unit_test(only_the_given_size_is_read),
        cmocka_unit_test(what_is_not_ptx_is_named),
        cmocka_unit_test(a_refusal_carries_the_compilers_log),
        cmocka_unit_test(ptx_newer_than_the_driver_loads),
        cmocka_unit_test(ptx_of_a_later_major_version_loads_unless_it_uses_something_new),
        cmocka_unit_test(the_cause_comes_first_where_ptx_is_unsupported),
        cmocka_unit_test(a_name_gives_the_same_handle_again),
        cmocka_unit_test(an_unknown_name_lists_those_that_exist),
        cmocka_unit_test(a_mangled_name_suggests_extern_c),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
        cmocka_unit_test(a_module_may_have_many_kernels),
        cmocka_unit_test(kernels_are_listed_in_the_order_of_the_text),
        cmocka_unit_test(globals_are_buffers),
        cmocka_unit_test(each_module_starts_with_globals_of_its_own),
    };
    return RUN_TESTS(tests, argc, argv);
}
