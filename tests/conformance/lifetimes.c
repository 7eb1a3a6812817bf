/* Destroying things that queued work still uses. */
#include "support/support.h"

#include <pthread.h>

enum { ROUNDS = 200000 };

TEST(queued_work_outlives_its_buffer_and_module) {
    cudrv_context context = shared_context();
    cudrv_module module = load_ptx_file(context, TEST_KERNELS);
    cudrv_buffer in = upload(context, &(uint32_t){2}, 4), out = upload(context, NULL, 4);
    launch(find_kernel(module, "accumulate"), cudrv_launch_1d(1, 1),
           ARGS(cudrv_arg_buffer(in), cudrv_arg_buffer(out), cudrv_arg_u32(ROUNDS)));
    assert_ok(cudrv_buffer_destroy(in, &test_error));
    assert_ok(cudrv_module_destroy(module, &test_error));
    for (int i = 0; i < 100; i++) { /* each is a chance to collect too early */
        cudrv_buffer other;
        assert_ok(cudrv_buffer_create(context, 4, 0, &other, &test_error));
        assert_ok(cudrv_buffer_destroy(other, &test_error));
    }
    assert_int_equal(first_word(out), 2 * ROUNDS);
}

TEST(a_context_can_be_destroyed_under_its_work) {
    cudrv_context context = open_context();
    cudrv_buffer word = upload(context, NULL, 4);
    launch(test_kernel(context, "accumulate"), cudrv_launch_1d(1, 1),
           ARGS(cudrv_arg_buffer(word), cudrv_arg_buffer(word), cudrv_arg_u32(ROUNDS)));
    cudrv_context neighbour = open_context();
    assert_ok(cudrv_context_destroy(context, &test_error));
    assert_context_works(neighbour);
    assert_ok(cudrv_context_destroy(neighbour, &test_error));
}

typedef struct {
    cudrv_context context;
    cudrv_module module;
    cudrv_buffer flag, spare;
} endless_work;

static endless_work start_endless_work(uint64_t time_limit) {
    skip_unless_cpu("nothing else can stop a kernel");
    endless_work work = {.context = open_context()};
    assert_ok(cudrv_context_set_time_limit(work.context, time_limit, &test_error));
    work.module = load_ptx_file(work.context, TEST_KERNELS);
    work.flag = upload(work.context, NULL, 4);
    work.spare = upload(work.context, NULL, 4);
    launch(find_kernel(work.module, "spin"), cudrv_launch_1d(256, 64),
           ARGS(cudrv_arg_buffer(work.flag)));
    return work;
}

TEST(destroys_do_not_wait_for_an_endless_kernel) {
    endless_work work = start_endless_work(0);
    assert_ok(cudrv_buffer_destroy(work.flag, &test_error));
    assert_ok(cudrv_module_destroy(work.module, &test_error));
    assert_ok(cudrv_buffer_create(work.context, 4, 0, &work.flag, &test_error));
    assert_context_works(shared_context());
    assert_ok(cudrv_context_destroy(work.context, &test_error));
}

TEST(a_time_limit_stops_an_endless_kernel) {
    endless_work work = start_endless_work(50);
    assert_fails(cudrv_context_sync(work.context, &test_error), CUDRV_ERR_KERNEL_FAULT, "spin",
                 "50 ms");
    assert_ok(cudrv_context_destroy(work.context, &test_error));
}

TEST(a_gpu_has_no_time_limit) {
    assert_ok(cudrv_context_set_time_limit(shared_context(), 0, &test_error));
    if (test_device() == CUDRV_DEVICE_CPU) skip();
    assert_fails(cudrv_context_set_time_limit(shared_context(), 50, &test_error),
                 CUDRV_ERR_UNSUPPORTED, "GPU");
}

typedef struct {
    pthread_t thread;
    endless_work work;
    cudrv_status status;
} waiter;

static void *wait_in_sync(void *state) {
    waiter *self = state;
    self->status = cudrv_context_sync(self->work.context, NULL);
    return NULL;
}

static void *wait_in_read(void *state) {
    waiter *self = state;
    self->status = cudrv_buffer_read(self->work.spare, 0, &(uint32_t){0}, 4, NULL);
    return NULL;
}

TEST(destroying_a_context_ends_the_waits_on_it) {
    waiter syncing = {.work = start_endless_work(0)}, reading = syncing;
    assert_int_equal(pthread_create(&syncing.thread, NULL, wait_in_sync, &syncing), 0);
    assert_int_equal(pthread_create(&reading.thread, NULL, wait_in_read, &reading), 0);
    /* These must not queue up behind the waits, and give them time to begin. */
    for (int i = 0; i < 20; i++)
        launch(test_kernel(syncing.work.context, "nothing"), cudrv_launch_1d(1, 1), NULL, 0);
    assert_ok(cudrv_context_destroy(syncing.work.context, &test_error));
    pthread_join(syncing.thread, NULL);
    pthread_join(reading.thread, NULL);
    assert_int_equal(syncing.status, CUDRV_ERR_INVALID_HANDLE);
    assert_int_equal(reading.status, CUDRV_ERR_INVALID_HANDLE);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queued_work_outlives_its_buffer_and_module),
        cmocka_unit_test(a_context_can_be_destroyed_under_its_work),
        cmocka_unit_test(destroys_do_not_wait_for_an_endless_kernel),
        cmocka_unit_test(a_time_limit_stops_an_endless_kernel),
        cmocka_unit_test(a_gpu_has_no_time_limit),
        cmocka_unit_test(destroying_a_context_ends_the_waits_on_it),
    };
    return RUN_TESTS(tests, argc, argv);
}
