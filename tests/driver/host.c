/* Living inside someone else's process. */
#include "support/process.h"

#include <fenv.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

static cudrv_context open_device(int32_t device) {
    set_variable("CUDRV_DRIVER_PATH", STAND_IN);
    cudrv_context context;
    assert_ok(cudrv_context_create(device, CUDRV_CPU_FALLBACK, &context, &test_error));
    return context;
}

static cudrv_context inherited;
static cudrv_buffer inherited_buffer;

static void start_afresh(void) {
    const cudrv_status dead = CUDRV_ERR_INVALID_HANDLE;
    assert_fails(cudrv_context_sync(inherited, &test_error), dead, "fork");
    assert_fails(cudrv_buffer_destroy(inherited_buffer, &test_error), dead, "fork");
    assert_fails(cudrv_context_destroy(inherited, &test_error), dead, "fork");

    cudrv_context fresh = open_device(CUDRV_DEVICE_CPU);
    cudrv_launch_config config = cudrv_launch_1d(1, 1);
    assert_fails(cudrv_launch(test_kernel(fresh, "tally"), &config,
                              ARGS(cudrv_arg_buffer(inherited_buffer)), &test_error),
                 dead, "fork");
    assert_context_works(fresh);
    assert_ok(cudrv_context_destroy(fresh, &test_error));
}

static void fall_back_and_start_afresh(void) {
    assert_fails(cudrv_context_create(0, 0, &(cudrv_context){0}, &test_error), CUDRV_ERR_DRIVER,
                 "fork");
    cudrv_error reason;
    assert_ok(cudrv_context_fallback_reason(open_device(0), &reason, &test_error));
    assert_holds(reason.message, "fork");
    start_afresh();
}

static void fork_while_using(int32_t device, void (*child)(void)) {
    skip_under_qemu("it cannot start threads in the forked child of a threaded program");
#ifdef __SANITIZE_THREAD__
    skip(); /* it ends a child that starts threads */
#endif
    cudrv_context context = open_device(device);
    assert_context_works(context);
    inherited_buffer = upload(context, NULL, 4);
    inherited = context;
    in_forked_child(child);
    assert_context_works(context);
    assert_ok(cudrv_context_destroy(context, &test_error));
}

TEST(a_child_of_a_cpu_user_opens_its_own_context) {
    fork_while_using(CUDRV_DEVICE_CPU, start_afresh);
}

TEST(a_child_of_a_gpu_user_falls_back) {
    fork_while_using(0, fall_back_and_start_afresh);
}

/* Both the literal and the sum come out differently under any other rounding. */
static void assert_arithmetic_is_the_gpus(void) {
    cudrv_context context = open_device(CUDRV_DEVICE_CPU);
    cudrv_module module = load_ptx(context, ".version 6.3\n.target sm_52\n.address_size 64\n"
                                            ".visible .entry sum(.param .u64 out) {\n"
                                            ".reg .b64 %rd; .reg .f64 %fd;\n"
                                            "ld.param.u64 %rd, [out];\n"
                                            "ld.global.f64 %fd, [%rd];\n"
                                            "add.rn.f64 %fd, %fd, 0.1;\n"
                                            "st.global.f64 [%rd], %fd;\nret;\n}\n");
    uint64_t bits[] = {0, 0x3FF0000000000000}; /* 0 and 1 */
    cudrv_buffer values = upload(context, bits, sizeof bits);
    for (uint64_t offset = 0; offset < sizeof bits; offset += sizeof *bits)
        launch(find_kernel(module, "sum"), cudrv_launch_1d(1, 1),
               ARGS(cudrv_arg_buffer_at(values, offset)));
    download(values, bits, sizeof bits);
    assert_int_equal(bits[0], 0x3FB999999999999A);
    assert_int_equal(bits[1], 0x3FF199999999999A);
    assert_ok(cudrv_context_destroy(context, &test_error));
}

TEST(the_callers_rounding_mode_is_neither_used_nor_changed) {
    assert_int_equal(fesetround(FE_DOWNWARD), 0);
    assert_arithmetic_is_the_gpus();
    assert_int_equal(fegetround(), FE_DOWNWARD);
}

TEST(a_decimal_comma_does_not_change_ptx) {
#ifndef __GLIBC__
    print_message("musl's locales all have a decimal point\n");
    skip();
#endif
    if (!setlocale(LC_NUMERIC, "de_DE")) {
        print_message("there is no German locale, nor its source to build one from\n");
        skip();
    }
    assert_string_equal(localeconv()->decimal_point, ",");
    assert_arithmetic_is_the_gpus();
}

static cudrv_context context_at_exit;

static void destroy_at_exit(void) {
    if (cudrv_context_destroy(context_at_exit, NULL) != CUDRV_OK) _exit(EXIT_FAILURE);
}

TEST(a_context_can_be_destroyed_at_exit) {
    assert_int_equal(atexit(destroy_at_exit), 0);
    context_at_exit = open_device(0);
    assert_context_works(context_at_exit);
}

TEST(the_environment_sets_the_worker_count) {
    set_variable("CUDRV_CPU_THREADS", "3");
    int32_t workers;
    assert_ok(cudrv_device_attribute(CUDRV_DEVICE_CPU, CUDRV_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                     &workers, &test_error));
    assert_int_equal(workers, 3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(a_child_of_a_cpu_user_opens_its_own_context),
        isolated_test(a_child_of_a_gpu_user_falls_back),
        isolated_test(the_callers_rounding_mode_is_neither_used_nor_changed),
        isolated_test(a_decimal_comma_does_not_change_ptx),
        isolated_test(a_context_can_be_destroyed_at_exit),
        isolated_test(the_environment_sets_the_worker_count),
    };
    return RUN_TESTS(tests, argc, argv);
}
