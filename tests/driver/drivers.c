/* Drivers that work, but differ: in age, in symbols, in devices and in memory. */
#include "support/support.h"

#include <stdio.h>

static cudrv_context open_gpu(const char *driver, int32_t device) {
    set_variable("CUDRV_DRIVER_PATH", driver);
    cudrv_context context;
    assert_ok(cudrv_context_create(device, 0, &context, &test_error));
    return context;
}

static cudrv_status load_version(cudrv_context context, const char *version, const char *body) {
    char text[256];
    snprintf(text, sizeof text, ".version %s\n.target sm_52\n.address_size 64\n.entry f() {\n%s\n}",
             version, body);
    return cudrv_module_load(context, text, strlen(text), &(cudrv_module){0}, &test_error);
}

static void assert_lowers_to(const char *cuda_version, const char *ptx_version) {
    set_variable("CUDRV_STAND_IN_VERSION", cuda_version);
    cudrv_context context = open_gpu(STAND_IN, 0);
    assert_ok(load_version(context, "9.3", "ret;"));
    assert_ok(load_version(context, "10.0", "ret;"));
    assert_fails(load_version(context, "9.3", "frobnicate;"), CUDRV_ERR_INVALID_MODULE,
                 ".version 9.3", ptx_version, "frobnicate");
    assert_context_works(context);
    assert_ok(cudrv_context_destroy(context, &test_error));
}

TEST(cuda_11_0_gets_ptx_7_0) {
    assert_lowers_to("11000", "CUDA 11.0, knows up to 7.0");
}

TEST(cuda_12_5_gets_ptx_8_5) {
    assert_lowers_to("12050", "CUDA 12.5, knows up to 8.5");
}

TEST(cuda_12_6_gets_ptx_8_5) {
    assert_lowers_to("12060", "CUDA 12.6, knows up to 8.5");
}

TEST(cuda_12_9_gets_ptx_8_8) {
    assert_lowers_to("12090", "CUDA 12.9, knows up to 8.8");
}

TEST(cuda_13_0_gets_ptx_9_0) {
    assert_lowers_to("13000", "CUDA 13.0, knows up to 9.0");
}

TEST(a_version_that_cannot_be_lowered_enough_is_unsupported) {
    set_variable("CUDRV_STAND_IN_VERSION", "12000");
    set_variable("CUDRV_STAND_IN_FAIL", "cuModuleLoadDataEx=222");
    cudrv_context context = open_gpu(STAND_IN, 0);
    assert_fails(load_version(context, "9.0", "ret;"), CUDRV_ERR_UNSUPPORTED, "9.0", "8.0");
    assert_int_equal(test_error.driver_result, 222);
    assert_fails(load_version(context, "7.0", "ret;"), CUDRV_ERR_UNSUPPORTED, "7.0", "yet");
}

TEST(optional_symbols_may_be_missing) {
    cudrv_context context = open_gpu(MINIMAL_STAND_IN, 0);
    assert_context_works(context);
    assert_fails(cudrv_buffer_create(context, UINT64_MAX, 0, &(cudrv_buffer){0}, &test_error),
                 CUDRV_ERR_OUT_OF_MEMORY, "in total");
}

TEST(two_gpus_are_apart) {
    set_variable("CUDRV_STAND_IN_DEVICES", "2");
    cudrv_context first = open_gpu(STAND_IN, 0), second = open_gpu(STAND_IN, 1), third;
    int32_t number;
    assert_ok(cudrv_device_count(&number, &test_error));
    assert_int_equal(number, 2);
    assert_ok(cudrv_context_device(second, &number, &test_error));
    assert_int_equal(number, 1);
    assert_fails(cudrv_context_create(2, 0, &third, &test_error), CUDRV_ERR_NO_DEVICE, "device 2",
                 "2 GPUs", STAND_IN);

    launch(test_kernel(second, "give_up"), cudrv_launch_1d(1, 1), NULL, 0);
    assert_fails(cudrv_context_sync(second, &test_error), CUDRV_ERR_KERNEL_FAULT, "GPU 1");
    assert_context_works(first);
    assert_fails(cudrv_context_create(1, 0, &third, &test_error), CUDRV_ERR_KERNEL_FAULT,
                 "new process");
}

static cudrv_buffer create_mebibytes(cudrv_context context, uint64_t count) {
    cudrv_buffer buffer;
    assert_ok(cudrv_buffer_create(context, count << 20, 0, &buffer, &test_error));
    return buffer;
}

/* Leaves 6 MiB destroyed but not freed: too little for a later allocation to wait unless it
 * must. */
static void destroy_under_work(cudrv_context context, cudrv_kernel tally) {
    cudrv_buffer buffer = create_mebibytes(context, 6);
    launch(tally, cudrv_launch_1d(1, 1), ARGS(cudrv_arg_buffer(buffer)));
    assert_ok(cudrv_buffer_destroy(buffer, &test_error));
}

TEST(an_allocation_about_to_fail_collects) {
    set_variable("CUDRV_STAND_IN_MEMORY", "64");
    cudrv_context context = open_gpu(STAND_IN, 0);
    cudrv_kernel tally = test_kernel(context, "tally");
    create_mebibytes(context, 55);
    for (int i = 0; i < 50; i++) destroy_under_work(context, tally);
    assert_fails(cudrv_buffer_create(context, 10 << 20, 0, &(cudrv_buffer){0}, &test_error),
                 CUDRV_ERR_OUT_OF_MEMORY, "10485760", "67108864", "free");
    assert_int_equal(test_error.driver_result, 2);

    destroy_under_work(context, tally);
    load_ptx(context, ".version 7.0\n.target sm_52\n.address_size 64\n.global .b8 big[6000000];");
    assert_context_works(context);
}

TEST(an_allocation_about_to_fail_collects_from_idle_neighbours) {
    set_variable("CUDRV_STAND_IN_MEMORY", "64");
    cudrv_context context = open_gpu(STAND_IN, 0), neighbour = open_gpu(STAND_IN, 0);
    create_mebibytes(context, 55);
    destroy_under_work(neighbour, test_kernel(neighbour, "tally"));
    /* The neighbour's launch ends in its own time, and nothing else will ever collect it. */
    while (cudrv_buffer_create(context, 6 << 20, 0, &(cudrv_buffer){0}, &test_error) != CUDRV_OK)
        assert_int_equal(test_error.status, CUDRV_ERR_OUT_OF_MEMORY);
    assert_context_works(neighbour);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(cuda_11_0_gets_ptx_7_0),
        isolated_test(cuda_12_5_gets_ptx_8_5),
        isolated_test(cuda_12_6_gets_ptx_8_5),
        isolated_test(cuda_12_9_gets_ptx_8_8),
        isolated_test(cuda_13_0_gets_ptx_9_0),
        isolated_test(a_version_that_cannot_be_lowered_enough_is_unsupported),
        isolated_test(optional_symbols_may_be_missing),
        isolated_test(two_gpus_are_apart),
        isolated_test(an_allocation_about_to_fail_collects),
        isolated_test(an_allocation_about_to_fail_collects_from_idle_neighbours),
    };
    return RUN_TESTS(tests, argc, argv);
}
