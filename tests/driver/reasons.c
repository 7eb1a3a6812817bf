/* Each way to have no usable GPU gives its cause and its file, with and without fallback. */
#include "support/support.h"

static void assert_falls_back(const cudrv_error *refusal) {
    cudrv_context context;
    cudrv_error reason;
    int32_t device;
    assert_ok(cudrv_context_create(0, CUDRV_CPU_FALLBACK, &context, &test_error));
    assert_ok(cudrv_context_device(context, &device, &test_error));
    assert_int_equal(device, CUDRV_DEVICE_CPU);
    assert_ok(cudrv_context_fallback_reason(context, &reason, &test_error));
    assert_int_equal(reason.status, refusal->status);
    assert_int_equal(reason.driver_result, refusal->driver_result);
    assert_string_equal(reason.message, refusal->message);
    assert_context_works(context);
    assert_ok(cudrv_context_destroy(context, &test_error));
}

static void assert_no_context(const char *file, cudrv_status status, int32_t result,
                              const char *cause) {
    set_variable("CUDRV_DRIVER_PATH", file);
    cudrv_context context = {1};
    cudrv_error refusal;
    assert_int_equal(cudrv_context_create(0, 0, &context, &refusal), status);
    assert_int_equal(context.id, 0);
    assert_int_equal(refusal.driver_result, result);
    assert_holds(refusal.message, file, cause);
    assert_falls_back(&refusal);
}

static void assert_no_gpu(const char *file, cudrv_status status, int32_t result,
                          const char *cause) {
    assert_no_context(file, status, result, cause);
    int32_t devices = 1;
    assert_fails(cudrv_device_count(&devices, &test_error), status, cause, "CUDRV_DRIVER_PATH");
    assert_int_equal(devices, 0);
    assert_int_equal(cudrv_device_count(&devices, NULL), status);
    assert_fails(cudrv_device_describe(0, &(cudrv_device_info){0}, &test_error), status, cause);

    uint32_t count;
    cudrv_driver_candidate candidate;
    assert_ok(cudrv_driver_candidate_count(&count, &test_error));
    assert_int_equal(count, 1);
    assert_ok(cudrv_driver_candidate_get(0, &candidate, &test_error));
    assert_holds(candidate.path, file);
    assert_holds(candidate.finding, cause);
    assert_int_equal(candidate.status, status);
    assert_int_equal(candidate.driver_result, result);
    assert_fails(cudrv_driver_candidate_get(1, &candidate, &test_error), CUDRV_ERR_OUT_OF_RANGE,
                 "tried 1");
}

static void assert_no_driver(const char *file, int32_t result, const char *cause) {
    assert_no_gpu(file, CUDRV_ERR_NO_DRIVER, result, cause);
    int32_t version = 1;
    assert_fails(cudrv_driver_version(&version, &test_error), CUDRV_ERR_NO_DRIVER, cause);
    assert_int_equal(version, 0);
}

TEST(no_file) {
    assert_no_driver(CUDRV_SOURCE_DIR "/no such folder \xC3\xA9 %s/libcuda.so.1", 0,
                     "no such file");
}

TEST(a_bare_name_is_a_file_and_not_searched_for) {
    assert_no_driver("libm.so.6", 0, "no such file");
}

TEST(an_empty_file) {
    assert_no_driver(EMPTY_FILE, 0, "the file is empty");
}

TEST(a_folder) {
    assert_no_driver(CUDRV_SOURCE_DIR, 0, "a folder");
}

TEST(a_file_that_is_no_library) {
    assert_no_driver(TEST_KERNELS, 0, "damaged");
}

TEST(missing_symbols) {
    assert_no_driver(INCOMPLETE_STAND_IN, 0, "symbols: cuMemAlloc_v2, cuLaunchKernel");
}

TEST(the_toolkits_stub) {
    set_variable("CUDRV_STAND_IN_INIT", "34");
    assert_no_driver(STAND_IN, 34, "stub");
}

TEST(an_old_driver_is_called_old_and_not_incomplete) {
    set_variable("CUDRV_STAND_IN_VERSION", "10020");
    assert_no_driver(INCOMPLETE_STAND_IN, 0, "too old: it supports CUDA 10.2, and 11.0");
}

TEST(no_device) {
    set_variable("CUDRV_STAND_IN_DEVICES", "0");
    set_variable("CUDRV_STAND_IN_VERSION", "12040");
    assert_no_gpu(STAND_IN, CUDRV_ERR_NO_DEVICE, 100, "no GPU");
    int32_t version;
    assert_ok(cudrv_driver_version(&version, &test_error));
    assert_int_equal(version, 12040);
}

TEST(a_mismatched_kernel_module) {
    set_variable("CUDRV_STAND_IN_INIT", "803");
    assert_no_gpu(STAND_IN, CUDRV_ERR_NO_DRIVER, 803, "mismatch");
}

TEST(a_host_too_old_for_the_image) {
    set_variable("CUDRV_STAND_IN_INIT", "804");
    assert_no_gpu(STAND_IN, CUDRV_ERR_NO_DRIVER, 804, "host's driver is too old");
}

TEST(an_unknown_error) {
    set_variable("CUDRV_STAND_IN_INIT", "999");
    assert_no_gpu(STAND_IN, CUDRV_ERR_DRIVER, 999, "CUDA_ERROR_UNKNOWN, 999");
}

TEST(a_result_that_nobody_knows) {
    set_variable("CUDRV_STAND_IN_INIT", "987");
    assert_no_gpu(MINIMAL_STAND_IN, CUDRV_ERR_DRIVER, 987, "987");
}

TEST(a_stub_that_tells_a_version) {
    set_variable("CUDRV_STAND_IN_FAIL", "cuInit=34");
    assert_no_driver(STAND_IN, 34, "stub");
}

TEST(a_driver_that_cannot_tell_its_version) {
    set_variable("CUDRV_STAND_IN_FAIL", "cuDriverGetVersion=999");
    assert_no_gpu(STAND_IN, CUDRV_ERR_DRIVER, 999, "CUDA_ERROR_UNKNOWN");
}

TEST(a_driver_that_was_started_before_fork) {
    set_variable("CUDRV_STAND_IN_INIT", "3");
    assert_no_gpu(STAND_IN, CUDRV_ERR_DRIVER, 3, "after fork");
}

TEST(a_driver_without_memory_to_start) {
    set_variable("CUDRV_STAND_IN_INIT", "2");
    assert_no_gpu(STAND_IN, CUDRV_ERR_OUT_OF_MEMORY, 2, "out of memory");
}

TEST(a_result_that_not_even_the_driver_knows) {
    set_variable("CUDRV_STAND_IN_INIT", "987");
    assert_no_gpu(STAND_IN, CUDRV_ERR_DRIVER, 987, "(CUresult, 987)");
}

TEST(a_gpu_that_is_taken) {
    set_variable("CUDRV_STAND_IN_FAIL", "cuDevicePrimaryCtxRetain=46");
    assert_no_context(STAND_IN, CUDRV_ERR_NO_DEVICE, 46, "busy");
}

TEST(a_fallback_that_fails_gives_both_causes) {
    set_variable("CUDRV_DRIVER_PATH", EMPTY_FILE);
    set_variable("CUDRV_CPU_THREADS", "many");
    assert_fails(cudrv_context_create(0, CUDRV_CPU_FALLBACK, &(cudrv_context){0}, &test_error),
                 CUDRV_ERR_INVALID_ARGUMENT, "CUDRV_CPU_THREADS", "many", "the file is empty");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(no_file),
        isolated_test(a_bare_name_is_a_file_and_not_searched_for),
        isolated_test(an_empty_file),
        isolated_test(a_folder),
        isolated_test(a_file_that_is_no_library),
        isolated_test(missing_symbols),
        isolated_test(the_toolkits_stub),
        isolated_test(an_old_driver_is_called_old_and_not_incomplete),
        isolated_test(no_device),
        isolated_test(a_mismatched_kernel_module),
        isolated_test(a_host_too_old_for_the_image),
        isolated_test(an_unknown_error),
        isolated_test(a_result_that_nobody_knows),
        isolated_test(a_stub_that_tells_a_version),
        isolated_test(a_driver_that_cannot_tell_its_version),
        isolated_test(a_driver_that_was_started_before_fork),
        isolated_test(a_driver_without_memory_to_start),
        isolated_test(a_result_that_not_even_the_driver_knows),
        isolated_test(a_gpu_that_is_taken),
        isolated_test(a_fallback_that_fails_gives_both_causes),
    };
    return RUN_TESTS(tests, argc, argv);
}
