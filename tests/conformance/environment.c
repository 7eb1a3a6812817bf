/* CUDRV_FORCE_CPU and CUDRV_LOG. Each test has a process of its own, to set them in. */
#include "support/process.h"

#include <stdlib.h>
#include <unistd.h>

static int32_t device_opened(uint32_t flags, cudrv_error *reason) {
    cudrv_context context;
    int32_t device;
    assert_ok(cudrv_context_create(0, flags, &context, &test_error));
    assert_ok(cudrv_context_device(context, &device, &test_error));
    assert_ok(cudrv_context_fallback_reason(context, reason, &test_error));
    assert_context_works(context);
    assert_ok(cudrv_context_destroy(context, &test_error));
    return device;
}

static void skip_without_a_gpu(void) {
    if (test_device() != CUDRV_DEVICE_CPU) return;
    print_message("only for a GPU: this run may have none\n");
    skip();
}

TEST(forcing_the_cpu_is_a_fallback_with_a_reason) {
    if (!CUDRV_CPU) skip();
    set_variable("CUDRV_FORCE_CPU", "1");
    cudrv_error reason;
    assert_int_equal(device_opened(CUDRV_CPU_FALLBACK, &reason), CUDRV_DEVICE_CPU);
    assert_int_not_equal(reason.status, CUDRV_OK);
    assert_holds(reason.message, "CUDRV_FORCE_CPU");
}

TEST(a_context_without_the_flag_is_not_forced) {
    skip_without_a_gpu();
    set_variable("CUDRV_FORCE_CPU", "1");
    assert_int_equal(device_opened(0, &(cudrv_error){0}), 0);
}

TEST(a_misspelt_setting_is_refused) {
    set_variable("CUDRV_FORCE_CPU", "yes");
    assert_fails(cudrv_context_create(0, CUDRV_CPU_FALLBACK, &(cudrv_context){0}, &test_error),
                 CUDRV_ERR_INVALID_ARGUMENT, "CUDRV_FORCE_CPU", "yes");
}

TEST(zero_does_not_force_the_cpu) {
    skip_without_a_gpu();
    set_variable("CUDRV_FORCE_CPU", "0");
    assert_int_equal(device_opened(CUDRV_CPU_FALLBACK, &(cudrv_error){0}), 0);
}

/* Opens a context, uses it, and makes two mistakes. No assertion may print meanwhile. */
static void make_calls(void) {
    static const char ptx[] = ".version 6.3\n.target sm_52\n.address_size 64\n.entry k() {ret;}\n";
    cudrv_context context;
    cudrv_module module;
    cudrv_kernel kernel;
    cudrv_launch_config config = cudrv_launch_1d(1, 1);
    cudrv_context_create(test_device(), 0, &context, NULL);
    cudrv_module_load(context, ptx, sizeof ptx - 1, &module, NULL);
    cudrv_module_kernel(module, "two\nlines %s", &kernel, NULL);
    cudrv_module_kernel(module, "k", &kernel, NULL);
    cudrv_launch(kernel, &config, NULL, 0, NULL);
    cudrv_context_destroy(context, NULL);
    cudrv_context_sync(context, NULL);
}

static const char *standard_error_with(const char *setting) {
    static char text[1 << 16];
    set_variable("CUDRV_LOG", setting);
    FILE *file = temporary_file();
    int saved = dup(STDERR_FILENO);
    assert_true(saved >= 0 && dup2(fileno(file), STDERR_FILENO) >= 0);
    make_calls();
    fflush(stderr);
    assert_true(saved >= 0 && dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

/* Asserts that the next line to name the call has the status, and returns what follows it. */
static const char *after_call(const char *text, const char *call, const char *status) {
    assert_holds(text, call);
    const char *line = strstr(text, call), *end = line + strcspn(line, "\n");
    assert_holds(line, status);
    assert_true(strstr(line, status) < end);
    return end;
}

TEST(the_log_has_a_line_for_each_call) {
    const char *text = standard_error_with("1");
    for (const char *line = text; *line; line += strcspn(line, "\n") + 1) {
        assert_int_equal(strncmp(line, "cudrv: ", 7), 0);
        assert_non_null(strchr(line, '\n'));
    }
    const char *driver = getenv("CUDRV_DRIVER_PATH");
    if (driver && test_device() != CUDRV_DEVICE_CPU) assert_holds(text, driver);
    assert_holds(text, "lines %s");
    text = after_call(text, "cudrv_context_create", "CUDRV_OK");
    text = after_call(text, "cudrv_module_load", "CUDRV_OK");
    text = after_call(text, "cudrv_module_kernel", "CUDRV_ERR_NOT_FOUND");
    text = after_call(text, "cudrv_module_kernel", "CUDRV_OK");
    text = after_call(text, "cudrv_launch", "CUDRV_OK");
    text = after_call(text, "cudrv_context_destroy", "CUDRV_OK");
    text = after_call(text, "cudrv_context_sync", "CUDRV_ERR_INVALID_HANDLE");
    assert_string_equal(text, "\n");
}

TEST(nothing_is_printed_unasked) {
    assert_string_equal(standard_error_with(NULL), "");
}

TEST(zero_turns_the_log_off) {
    assert_string_equal(standard_error_with("0"), "");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(forcing_the_cpu_is_a_fallback_with_a_reason),
        isolated_test(a_context_without_the_flag_is_not_forced),
        isolated_test(a_misspelt_setting_is_refused),
        isolated_test(zero_does_not_force_the_cpu),
        isolated_test(the_log_has_a_line_for_each_call),
        isolated_test(nothing_is_printed_unasked),
        isolated_test(zero_turns_the_log_off),
    };
    return RUN_TESTS(tests, argc, argv);
}
