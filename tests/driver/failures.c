/* Makes each driver function fail, from each step of a small job on. */
#include "patched_driver.h"

#include <stdlib.h>

static patched_driver driver;
static CUresult injected;

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define X(need, name, suffix, abi, parameters)                                                     \
    static CUresult failing_##name parameters {                                                    \
        return injected;                                                                           \
    }                                                                                              \
    static void break_##name(void) {                                                               \
        driver.table->name = failing_##name;                                                       \
    }
DRIVER_SYMBOLS(X)
#undef X
#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */

typedef struct {
    const char *name;
    void (*apply)(void);
} breakage;

static const breakage breakages[] = {
#define X(need, name, suffix, abi, parameters) {#name, break_##name},
    DRIVER_SYMBOLS(X)
#undef X
};

typedef struct {
    const char *ptx;
    cudrv_context context;
    cudrv_module module;
    cudrv_kernel kernel;
    cudrv_buffer buffer, global;
    uint32_t word;
} job;

enum { STEPS = 12 };

static cudrv_status take_step(job *state, int step) {
    cudrv_error *error = &test_error;
    cudrv_launch_config config = cudrv_launch_1d(5, 5);
    switch (step) {
    case 0: return cudrv_device_describe(0, &(cudrv_device_info){0}, error);
    case 1: return cudrv_device_attribute(0, CUDRV_ATTRIBUTE_WARP_SIZE, &(int32_t){0}, error);
    case 2: return cudrv_context_create(0, 0, &state->context, error);
    case 3:
        return cudrv_module_load(state->context, state->ptx, strlen(state->ptx), &state->module,
                                 error);
    case 4: return cudrv_module_kernel(state->module, "tally", &state->kernel, error);
    case 5: return cudrv_module_global(state->module, "counter", &state->global, error);
    case 6: return cudrv_buffer_create(state->context, 1 << 20, 0, &state->buffer, error);
    case 7: return cudrv_buffer_write(state->buffer, 0, &(uint32_t){100}, 4, error);
    case 8:
        return cudrv_launch(state->kernel, &config, ARGS(cudrv_arg_buffer(state->buffer)), error);
    case 9: return cudrv_module_destroy(state->module, error);
    case 10: return cudrv_context_sync(state->context, error);
    default: return cudrv_buffer_read(state->buffer, 0, &state->word, 4, error);
    }
}

/* A step that fails must say so, and work when it is repeated on a mended driver. Returns
 * whether one did fail. */
static bool run_job(const char *ptx, const breakage *broken, int from_step) {
    job state = {.ptx = ptx};
    bool noticed = false;
    for (int step = 0; step < STEPS; step++) {
        if (step == from_step) broken->apply();
        cudrv_status status = take_step(&state, step);
        if (status == CUDRV_OK) continue;
        assert_fails(status, CUDRV_ERR_DRIVER, "CUDA_ERROR_UNKNOWN", "GPU 0");
        assert_int_equal(test_error.driver_result, injected);
        noticed = true;
        *driver.table = driver.real;
        assert_ok(take_step(&state, step));
    }
    *driver.table = driver.real;
    assert_int_equal(state.word, 105);
    assert_ok(cudrv_context_destroy(state.context, &test_error));
    return noticed;
}

/* When one of these fails, the library has no other way to let go. */
static bool releases(const char *function) {
    return strstr(function, "Release") || strstr(function, "Pop") || strstr(function, "Free") ||
           strstr(function, "Unload") || strstr(function, "Destroy");
}

static size_t free_memory(CUcontext context) {
    size_t available = 0, total;
    CUcontext left;
    driver.real.cuCtxGetCurrent(&left);
    assert_null(left);
    driver.real.cuCtxPushCurrent(context);
    assert_int_equal(driver.real.cuMemGetInfo(&available, &total), CUDA_SUCCESS);
    driver.real.cuCtxPopCurrent(&left);
    return available;
}

TEST(a_failing_call_is_reported_and_leaks_nothing) {
    driver = load_stand_in();
    injected = CUDA_ERROR_UNKNOWN;
    CUcontext primary; /* held, or its last release would hide a leak */
    assert_int_equal(driver.real.cuDevicePrimaryCtxRetain(&primary, 0), CUDA_SUCCESS);
    size_t at_first = free_memory(primary);
    char *ptx = read_file(TEST_KERNELS, NULL);
    int noticed = 0;
    for (size_t i = 0; i < LENGTH_OF(breakages); i++)
        for (int step = 0; step < STEPS && !releases(breakages[i].name); step++) {
            noticed += run_job(ptx, &breakages[i], step);
            assert_int_equal(free_memory(primary), at_first);
        }
    free(ptx);
    assert_true(noticed > STEPS);
    assert_int_equal(driver.real.cuDevicePrimaryCtxRelease(0), CUDA_SUCCESS);
    assert_int_equal(driver.real.cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
}

TEST(destroys_succeed_once_the_driver_has_shut_down) {
    driver = load_stand_in();
    cudrv_context context = open_context();
    cudrv_buffer buffer = upload(context, NULL, 4);
    cudrv_module module = load_ptx_file(context, TEST_KERNELS);
    injected = CUDA_ERROR_DEINITIALIZED;
    for (size_t i = 0; i < LENGTH_OF(breakages); i++) breakages[i].apply();

    assert_fails(cudrv_context_sync(context, &test_error), CUDRV_ERR_DRIVER, "exiting");
    assert_ok(cudrv_buffer_destroy(buffer, &test_error));
    assert_ok(cudrv_module_destroy(module, &test_error));
    assert_ok(cudrv_context_destroy(context, &test_error));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(a_failing_call_is_reported_and_leaks_nothing),
        isolated_test(destroys_succeed_once_the_driver_has_shut_down),
    };
    return RUN_TESTS(tests, argc, argv);
}
