/* Destroyed buffers that together are larger than the device. */
#include "support/support.h"

TEST(a_loop_that_never_syncs_gets_its_memory_back) {
    cudrv_device_info info;
    assert_ok(cudrv_device_describe(test_device(), &info, &test_error));
    uint64_t size = info.total_memory / 32;
    cudrv_kernel tally = test_kernel(shared_context(), "tally");
    for (int i = 0; i < 70; i++) {
        cudrv_buffer buffer;
        assert_ok(cudrv_buffer_create(shared_context(), size, 0, &buffer, &test_error));
        launch(tally, cudrv_launch_1d(1, 1), ARGS(cudrv_arg_buffer(buffer)));
        assert_ok(cudrv_buffer_destroy(buffer, &test_error));
    }
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_never_syncs_gets_its_memory_back),
    };
    return RUN_TESTS(tests, argc, argv);
}
