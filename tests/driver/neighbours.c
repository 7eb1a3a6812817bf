/* Other CUDA code's streams: which can be adopted, and what becomes of its captures. */
#include "patched_driver.h"

static patched_driver driver;

/* Leaves the device's primary context current. */
static CUstream new_foreign_stream(CUdevice device) {
    CUcontext context;
    CUstream stream;
    assert_int_equal(driver.real.cuDevicePrimaryCtxRetain(&context, device), CUDA_SUCCESS);
    assert_int_equal(driver.real.cuCtxPushCurrent(context), CUDA_SUCCESS);
    assert_int_equal(driver.real.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    return stream;
}

static cudrv_status adopt(void *raw, cudrv_stream *out) {
    return cudrv_stream_adopt(shared_context(), raw, out, &test_error);
}

TEST(only_a_stream_that_every_thread_sees_in_this_context_is_adopted) {
    set_variable("CUDRV_STAND_IN_DEVICES", "2");
    driver = load_stand_in();
    cudrv_stream adopted;
    assert_fails(adopt(CU_STREAM_PER_THREAD, &adopted), CUDRV_ERR_INVALID_ARGUMENT, "per-thread");
    assert_fails(adopt(new_foreign_stream(1), &adopted), CUDRV_ERR_INVALID_ARGUMENT,
                 "GPU 0's primary context");
    assert_ok(adopt(NULL, &adopted));
    assert_fails(cudrv_stream_begin_capture(adopted, &test_error), CUDRV_ERR_INVALID_ARGUMENT,
                 "CUDA's default stream");
}

static void assert_waits_and_allocations_are_refused(cudrv_stream captured, cudrv_buffer buffer) {
    const cudrv_status busy = CUDRV_ERR_INVALID_STATE;
    cudrv_error *error = &test_error;
    assert_fails(cudrv_stream_sync(captured, error), busy, "capture");
    assert_fails(cudrv_stream_query(captured, &(uint32_t){0}, error), busy, "capture");
    assert_fails(cudrv_context_sync(shared_context(), error), busy, "capture");
    assert_fails(cudrv_buffer_read_on(buffer, 0, &(uint32_t){0}, 4, captured, error), busy,
                 "capture");
    assert_fails(cudrv_buffer_create_async(captured, 4, 0, &(cudrv_buffer){0}, error), busy,
                 "capture");
    assert_fails(cudrv_stream_begin_capture(captured, error), busy, "capture");
}

TEST(a_foreign_capture_takes_our_launch_and_survives_our_other_calls) {
    driver = load_stand_in();
    CUstream foreign = new_foreign_stream(0);
    cudrv_kernel tally = test_kernel(shared_context(), "tally");
    cudrv_buffer total = upload(shared_context(), NULL, 4), pooled;
    cudrv_launch_config config = cudrv_launch_1d(3, 3);
    assert_ok(adopt(foreign, &config.stream));
    assert_ok(cudrv_buffer_create_async(config.stream, 4, 0, &pooled, &test_error));

    assert_int_equal(driver.real.cuStreamBeginCapture(foreign, CU_STREAM_CAPTURE_MODE_RELAXED), 0);
    launch(tally, config, ARGS(cudrv_arg_buffer(total)));
    assert_waits_and_allocations_are_refused(config.stream, total);
    uint32_t health;
    assert_ok(cudrv_context_health(shared_context(), &health, NULL, &test_error));
    assert_int_equal(health, CUDRV_HEALTH_OK);
    assert_ok(cudrv_buffer_destroy(pooled, &test_error));
    assert_ok(cudrv_stream_destroy(config.stream, &test_error));

    CUgraph graph;
    CUgraphExec executable;
    assert_int_equal(driver.real.cuStreamEndCapture(foreign, &graph), CUDA_SUCCESS);
    assert_int_equal(driver.real.cuGraphInstantiateWithFlags(&executable, graph, 0), CUDA_SUCCESS);
    assert_int_equal(driver.real.cuGraphLaunch(executable, foreign), CUDA_SUCCESS);
    assert_int_equal(driver.real.cuStreamSynchronize(foreign), CUDA_SUCCESS);
    assert_int_equal(first_word(total), 3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(only_a_stream_that_every_thread_sees_in_this_context_is_adopted),
        isolated_test(a_foreign_capture_takes_our_launch_and_survives_our_other_calls),
    };
    return RUN_TESTS(tests, argc, argv);
}
