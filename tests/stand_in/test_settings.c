/* The stand-in plays the driver that a test asks for. */
#include "stand_in/harness.h"

static void load_with(const char *variable, const char *value) {
    set_variable(variable, value);
    load_driver();
}

TEST(its_version_and_device_count_are_chosen) {
    set_variable("CUDRV_STAND_IN_VERSION", "11040");
    load_with("CUDRV_STAND_IN_DEVICES", "3");
    int number;
    assert_success(cu.cuDriverGetVersion(&number));
    assert_int_equal(number, 11040);
    assert_success(cu.cuInit(0));
    assert_success(cu.cuDeviceGetCount(&number));
    assert_int_equal(number, 3);
    assert_success(cu.cuDeviceGet(&number, 2));
    assert_result(cu.cuDeviceGet(&number, 3), CUDA_ERROR_INVALID_DEVICE);
}

static void check_failed_init(CUresult expected) {
    int number;
    const char *name;
    assert_result(cu.cuInit(0), expected);
    assert_success(cu.cuDriverGetVersion(&number));
    assert_success(cu.cuGetErrorName(expected, &name));
    assert_result(cu.cuDeviceGetCount(&number), CUDA_ERROR_NOT_INITIALIZED);
}

TEST(without_devices_it_is_a_driver_without_a_gpu) {
    load_with("CUDRV_STAND_IN_DEVICES", "0");
    check_failed_init(CUDA_ERROR_NO_DEVICE);
}

TEST(its_init_fails_as_chosen) {
    load_with("CUDRV_STAND_IN_INIT", "803");
    check_failed_init(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
}

TEST(as_a_stub_it_writes_nothing) {
    load_with("CUDRV_STAND_IN_INIT", "34");
    int version = -1;
    const char *name = "untouched";
    assert_result(cu.cuDriverGetVersion(&version), CUDA_ERROR_STUB_LIBRARY);
    assert_result(cu.cuInit(0), CUDA_ERROR_STUB_LIBRARY);
    assert_result(cu.cuGetErrorName(CUDA_SUCCESS, &name), CUDA_ERROR_STUB_LIBRARY);
    assert_int_equal(version, -1);
    assert_string_equal(name, "untouched");
}

TEST(one_function_fails_as_chosen) {
    load_with("CUDRV_STAND_IN_FAIL", "cuDeviceTotalMem_v2=999");
    size_t bytes;
    int count;
    assert_success(cu.cuInit(0));
    assert_result(cu.cuDeviceTotalMem(&bytes, 0), CUDA_ERROR_UNKNOWN);
    assert_success(cu.cuDeviceGetCount(&count));
}

TEST(its_memory_runs_out_where_chosen) {
    set_variable("CUDRV_STAND_IN_MEMORY", "3");
    enter_context();
    CUdeviceptr first, second;
    assert_success(cu.cuMemAlloc(&first, 2 << 20));
    assert_result(cu.cuMemAlloc(&second, 2 << 20), CUDA_ERROR_OUT_OF_MEMORY);
    assert_success(cu.cuMemFree(first));
    assert_success(cu.cuMemAlloc(&second, 2 << 20));
    leave_context();
}

TEST(a_bad_number_fails_every_call) {
    load_with("CUDRV_STAND_IN_DEVICES", "9");
    assert_result(cu.cuInit(0), CUDA_ERROR_INVALID_VALUE);
}

TEST(a_failure_without_a_result_fails_every_call) {
    load_with("CUDRV_STAND_IN_FAIL", "cuMemAlloc_v2");
    assert_result(cu.cuInit(0), CUDA_ERROR_INVALID_VALUE);
}

TEST(a_variant_lacks_exactly_the_chosen_symbols) {
    char words[512];
    text_buffer reason = text_over(words, sizeof words);
    os_library *library = os_library_open(STAND_IN_WITH_GAPS, &reason);
    assert_non_null(library);
    assert_true(os_library_symbol(library, "cuMemFree_v2") != NULL);
    const char *absent[] = {"cuInit", "cuMemAlloc_v2", "cpu_table", "cudrv_version"};
    for (size_t i = 0; i < LENGTH_OF(absent); i++)
        assert_true(os_library_symbol(library, absent[i]) == NULL);
    os_library_close(library);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(its_version_and_device_count_are_chosen),
        isolated_test(without_devices_it_is_a_driver_without_a_gpu),
        isolated_test(its_init_fails_as_chosen),
        isolated_test(as_a_stub_it_writes_nothing),
        isolated_test(one_function_fails_as_chosen),
        isolated_test(its_memory_runs_out_where_chosen),
        isolated_test(a_bad_number_fails_every_call),
        isolated_test(a_failure_without_a_result_fails_every_call),
        isolated_test(a_variant_lacks_exactly_the_chosen_symbols),
    };
    return RUN_TESTS(tests, argc, argv);
}
