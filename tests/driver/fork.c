/* A host that forks. */
#include "support/process.h"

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

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(a_child_of_a_cpu_user_opens_its_own_context),
        isolated_test(a_child_of_a_gpu_user_falls_back),
    };
    return RUN_TESTS(tests, argc, argv);
}
