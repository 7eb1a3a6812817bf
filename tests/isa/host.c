/* What passes between a kernel and its host: parameters, and printed text. */
#include "harness/suite.h"
#include "support/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static text host_ptx(const char *name) {
    char *source = read_test_ptx("host", name);
    return (text){.bytes = source, .size = strlen(source)};
}

static cudrv_kernel kernel_in(const char *file, const char *name) {
    return find_kernel(load_text(host_ptx(file)), name);
}

static cudrv_buffer new_output(void) {
    return upload(shared_context(), NULL, 8 * sizeof(uint64_t));
}

#define assert_output(buffer, ...) check_output(buffer, (const uint64_t[8]){__VA_ARGS__})

static void check_output(cudrv_buffer buffer, const uint64_t expected[8]) {
    uint64_t got[8];
    download(buffer, got, sizeof got);
    for (int i = 0; i < 8; i++) assert_int_equal(got[i], expected[i]);
}

TEST(scalars_of_mixed_sizes) {
    cudrv_buffer out = new_output();
    launch(kernel_in("parameters", "scalars"), cudrv_launch_1d(1, 1),
           ARGS(cudrv_arg_buffer(out), cudrv_arg_int(0xfe, 1), cudrv_arg_f64(1.5),
                cudrv_arg_int(0x8001, 2), cudrv_arg_f32(-2), cudrv_arg_int(0x99, 1)));
    assert_output(out, (uint64_t)-2, 0x3ff8000000000000, 0x8001, 0xc0000000, 0x99);
}

TEST(byte_arrays_by_name_and_by_address) {
    uint8_t odd[3] = {1, 2, 3}, bytes[32];
    for (int i = 0; i < 32; i++) bytes[i] = (uint8_t)(0x40 + i);
    cudrv_buffer out = new_output();
    launch(kernel_in("parameters", "structure"), cudrv_launch_1d(2, 2),
           ARGS(cudrv_arg_buffer(out), cudrv_arg_bytes(odd, sizeof odd),
                cudrv_arg_bytes(bytes, sizeof bytes)));
    assert_output(out, 3, 0x5f5e5d5c5b5a5958, 0x40, 0x49, 0x41, 0x4a);
}

TEST(pointers_with_attributes) {
    const uint64_t values[2] = {11, 22};
    cudrv_buffer in = upload(shared_context(), values, sizeof values);
    cudrv_buffer out = new_output();
    launch(kernel_in("parameters", "pointers"), cudrv_launch_1d(1, 1),
           ARGS(cudrv_arg_buffer(out), cudrv_arg_buffer(in), cudrv_arg_buffer_at(in, 8)));
    assert_output(out, 11, 22);
}

/* What reaches standard output by the end of a sync. No assertion may fail meanwhile, as its
 * report would be lost. */
static const char *printed_by(cudrv_kernel kernel, uint32_t threads, const cudrv_arg *args,
                              uint32_t count) {
    static char printed[4096];
    FILE *capture = temporary_file();
    int saved = dup(STDOUT_FILENO);
    if (saved < 0) abort();
    fflush(stdout);
    dup2(fileno(capture), STDOUT_FILENO);
    cudrv_launch_config config = cudrv_launch_1d(threads, threads);
    cudrv_status status = cudrv_launch(kernel, &config, args, count, &test_error);
    if (status == CUDRV_OK) status = cudrv_context_sync(shared_context(), &test_error);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    assert_int_equal(fseek(capture, 0, SEEK_SET), 0);
    printed[fread(printed, 1, sizeof printed - 1, capture)] = '\0';
    fclose(capture);
    assert_ok(status);
    return printed;
}

static cudrv_arg uploaded(const void *bytes, size_t size) {
    return cudrv_arg_buffer(upload(shared_context(), bytes, size));
}

static const char *formatted(const char *format, const void *arguments, size_t size) {
    return printed_by(kernel_in("printing", "print_arguments"), 1,
                      ARGS(uploaded(format, strlen(format) + 1),
                           arguments ? uploaded(arguments, size) : cudrv_arg_null()));
}

TEST(printf_without_arguments) {
    assert_string_equal(formatted("plain, 100%% so", NULL, 0), "plain, 100% so");
}

TEST(printf_of_integers) {
    const int32_t arguments[] = {-5, -5, 255, 255, 8, 'z', 42, 42, 42, 42, 0x12345};
    assert_string_equal(formatted("%d %u %x %#X %o %c [%5i] [%-5d] [%+05d] [%.4d] %hd", arguments,
                                  sizeof arguments),
                        "-5 4294967291 ff 0XFF 10 z [   42] [42   ] [+0042] [0042] 9029");
}

TEST(printf_aligns_wide_arguments) {
    const struct {
        int32_t first;
        _Alignas(8) int64_t second;
        int32_t third;
        _Alignas(8) double fourth;
        uint64_t fifth;
    } arguments = {1, -5000000000, 3, 4.5, UINT64_MAX};
    assert_string_equal(formatted("%d %lld %d %f %llx", &arguments, sizeof arguments),
                        "1 -5000000000 3 4.500000 ffffffffffffffff");
}

TEST(printf_of_floats) {
    const double arguments[] = {3.14159, -0.5, 1e10, 1234.5, 100000, 1e-5};
    assert_string_equal(formatted("%.2f [%8.3f] %.0f %e %g %G", arguments, sizeof arguments),
                        "3.14 [  -0.500] 10000000000 1.234500e+03 100000 1E-05");
}

TEST(printf_takes_widths_from_arguments) {
    const int32_t arguments[] = {4, 7, 3, 8};
    assert_string_equal(formatted("[%*d] [%-*d]", arguments, sizeof arguments), "[   7] [8  ]");
}

TEST(printf_returns_its_number_of_arguments) {
    static const char format[] = "%d%% of %d";
    const int32_t arguments[] = {50, 1000};
    cudrv_module module = load_text(host_ptx("printing"));
    assert_string_equal(
        printed_by(find_kernel(module, "print_arguments"), 1,
                   ARGS(uploaded(format, sizeof format), uploaded(arguments, sizeof arguments))),
        "50% of 1000");
    cudrv_buffer variable;
    assert_ok(cudrv_module_global(module, "returned", &variable, &test_error));
    int32_t returned;
    download(variable, &returned, sizeof returned);
    assert_int_equal(returned, 2);
}

TEST(printf_of_strings_from_every_thread) {
    static const char format[] = "%s [%5.2s] %02d\n";
    enum { THREADS = 40 };
    const char *printed = printed_by(kernel_in("printing", "print_strings"), THREADS,
                                     ARGS(uploaded(format, sizeof format)));
    char line[32];
    for (int i = 0; i < THREADS; i++) {
        snprintf(line, sizeof line, "global [   ba] %02d\n", i);
        assert_holds(printed, line);
    }
    assert_int_equal(strlen(printed), THREADS * strlen(line));
}

int main(int argc, char **argv) {
    const char *folder = ptx_folder(argc, argv);
    if (folder) {
        save_ptx(folder, "parameters", host_ptx("parameters"));
        save_ptx(folder, "printing", host_ptx("printing"));
        return EXIT_SUCCESS;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_of_mixed_sizes),
        cmocka_unit_test(byte_arrays_by_name_and_by_address),
        cmocka_unit_test(pointers_with_attributes),
        cmocka_unit_test(printf_without_arguments),
        cmocka_unit_test(printf_of_integers),
        cmocka_unit_test(printf_aligns_wide_arguments),
        cmocka_unit_test(printf_of_floats),
        cmocka_unit_test(printf_takes_widths_from_arguments),
        cmocka_unit_test(printf_returns_its_number_of_arguments),
        cmocka_unit_test(printf_of_strings_from_every_thread),
    };
    return RUN_TESTS(tests, argc, argv);
}
