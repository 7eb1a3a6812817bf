/* Destroying things that queued work still uses. */
#include "fixture.h"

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

enum { STREAMS = 3 };

TEST(memory_stays_until_the_last_stream_is_through_with_it) {
    for (uint32_t kind = 0; kind <= CUDRV_BUFFER_MANAGED; kind++) {
        cudrv_context context = open_context();
        trail digits = new_trail(context);
        cudrv_buffer result = digits.number;
        digits.number = new_buffer(context, 4, kind);
        assert_ok(cudrv_buffer_fill(digits.number, 0, 4, 0, 1, OWN_STREAM, &test_error));
        assert_ok(cudrv_context_sync(context, &test_error));
        gate gates[STREAMS] = {new_gate(context), new_gate(context), new_gate(context)};
        cudrv_event ends[STREAMS];
        for (uint32_t i = 0; i < STREAMS; i++) {
            cudrv_stream stream = new_stream(context);
            hold(gates[i], stream);
            append(digits, i + 1, stream);
            assert_ok(cudrv_buffer_copy(result, 0, digits.number, 0, 4, stream, &test_error));
            ends[i] = record_event(context, stream);
            if (i == 0) assert_ok(cudrv_stream_destroy(stream, &test_error));
        }
        assert_ok(cudrv_buffer_destroy(digits.number, &test_error));
        assert_ok(cudrv_module_destroy(digits.module, &test_error));
        for (uint32_t i = STREAMS; i-- > 0;) { /* each wait is a chance to collect too early */
            release(gates[i]);
            assert_ok(cudrv_event_sync(ends[i], &test_error));
            first_word(result);
        }
        assert_int_equal(first_word(result), 321);
        assert_ok(cudrv_context_destroy(context, &test_error));
    }
}

TEST(a_context_can_be_destroyed_under_streams_that_wait_for_each_other) {
    cudrv_context context = open_context();
    cudrv_kernel accumulate = test_kernel(context, "accumulate");
    cudrv_buffer pinned = new_buffer(context, 4, CUDRV_BUFFER_PINNED);
    cudrv_event baton = new_event(context);
    for (int i = 0; i < STREAMS; i++) {
        cudrv_launch_config config = {.grid = {1}, .block = {1}, .stream = new_stream(context)};
        cudrv_buffer word = pool_buffer(config.stream, 4);
        assert_ok(cudrv_stream_wait_event(config.stream, baton, &test_error));
        launch(accumulate, config,
               ARGS(cudrv_arg_buffer(pinned), cudrv_arg_buffer(word), cudrv_arg_u32(ROUNDS / 4)));
        assert_ok(cudrv_buffer_copy(pinned, 0, word, 0, 4, config.stream, &test_error));
        assert_ok(cudrv_event_record(baton, config.stream, &test_error));
    }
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
        fresh_test(memory_stays_until_the_last_stream_is_through_with_it),
        cmocka_unit_test(a_context_can_be_destroyed_under_streams_that_wait_for_each_other),
        cmocka_unit_test(destroys_do_not_wait_for_an_endless_kernel),
        cmocka_unit_test(a_time_limit_stops_an_endless_kernel),
        cmocka_unit_test(a_gpu_has_no_time_limit),
        cmocka_unit_test(destroying_a_context_ends_the_waits_on_it),
    };
    return RUN_TESTS(tests, argc, argv);
}
