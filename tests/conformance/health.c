/* What a service watches: a context's health, and its counters. */
#include "fixture.h"

static uint32_t health_of(cudrv_context context, cudrv_error *cause) {
    uint32_t health = 99;
    assert_ok(cudrv_context_health(context, &health, cause, &test_error));
    return health;
}

static uint32_t health_after_a_fault(void) {
    return test_device() == CUDRV_DEVICE_CPU ? CUDRV_HEALTH_NEEDS_CONTEXT
                                             : CUDRV_HEALTH_NEEDS_PROCESS;
}

static void queue_fault(cudrv_kernel give_up, cudrv_stream stream) {
    launch(give_up, (cudrv_launch_config){.grid = {1}, .block = {1}, .stream = stream}, NULL, 0);
}

TEST(mistakes_timeouts_and_running_work_leave_a_context_healthy) {
    gate closed = new_gate(shared_context());
    assert_fails(
        cudrv_buffer_create(shared_context(), 1ULL << 60, 0, &(cudrv_buffer){0}, &test_error),
        CUDRV_ERR_OUT_OF_MEMORY, "out of memory");
    hold(closed, OWN_STREAM);
    assert_times_out(cudrv_context_wait(shared_context(), 1000, &test_error));
    cudrv_error cause = {CUDRV_ERR_DRIVER, 1, "stale"};
    assert_int_equal(health_of(shared_context(), &cause), CUDRV_HEALTH_OK);
    assert_int_equal(cause.status | cause.driver_result, 0);
    assert_string_equal(cause.message, "");
    assert_int_equal(health_of(shared_context(), NULL), CUDRV_HEALTH_OK);
    assert_invalid(cudrv_context_health(shared_context(), NULL, NULL, &test_error), "null");
    release(closed);
}

TEST(health_finds_a_fault_that_nothing_has_waited_for) {
    queue_fault(test_kernel(shared_context(), "give_up"), new_stream(shared_context()));
    cudrv_error cause;
    while (health_of(shared_context(), &cause) == CUDRV_HEALTH_OK) sleep_milliseconds(1);
    assert_int_equal(health_of(shared_context(), NULL), health_after_a_fault());
    assert_int_equal(cause.status, CUDRV_ERR_KERNEL_FAULT);
    assert_fails(cudrv_context_sync(shared_context(), &test_error), cause.status, cause.message);
    assert_int_equal(test_error.driver_result, cause.driver_result);
}

TEST(health_tells_whether_a_new_context_will_do) {
    cudrv_context bystander = open_context();
    queue_fault(test_kernel(shared_context(), "give_up"), OWN_STREAM);
    assert_int_equal(cudrv_context_sync(shared_context(), NULL), CUDRV_ERR_KERNEL_FAULT);
    assert_int_equal(health_of(shared_context(), NULL), health_after_a_fault());
    close_shared_context();
    if (test_device() == CUDRV_DEVICE_CPU) {
        assert_int_equal(health_of(bystander, NULL), CUDRV_HEALTH_OK);
        assert_context_works(shared_context());
    } else {
        assert_int_equal(health_of(bystander, NULL), CUDRV_HEALTH_NEEDS_PROCESS);
    }
    assert_ok(cudrv_context_destroy(bystander, &test_error));
}

#define assert_latched(call) assert_fails(call, CUDRV_ERR_KERNEL_FAULT, first.message)

TEST(a_fault_on_one_stream_is_latched_for_all) {
    cudrv_context context = shared_context();
    cudrv_stream faulty = new_stream(context), idle = new_stream(context);
    cudrv_buffer a = pool_buffer(idle, 4), b = new_buffer(context, 4, CUDRV_BUFFER_PINNED);
    cudrv_event event = record_event(context, idle);
    assert_ok(cudrv_stream_begin_capture(idle, &test_error));
    cudrv_graph graph = end_capture(idle);
    queue_fault(test_kernel(context, "give_up"), faulty);

    cudrv_error first, *error = &test_error;
    uint32_t word = 9;
    assert_int_equal(cudrv_stream_wait(faulty, MILLISECONDS(600000), &first),
                     CUDRV_ERR_KERNEL_FAULT);
    assert_latched(cudrv_event_wait_any(&event, 1, 0, &word, error));
    assert_int_equal(word, 0);
    assert_latched(cudrv_context_wait(context, 0, error));
    assert_latched(cudrv_stream_create(context, 0, 0, &(cudrv_stream){0}, error));
    assert_latched(cudrv_stream_query(idle, &word, error));
    assert_latched(cudrv_stream_sync(idle, error));
    assert_latched(cudrv_stream_wait_event(idle, event, error));
    assert_latched(cudrv_stream_begin_capture(idle, error));
    assert_latched(cudrv_event_create(context, 0, &(cudrv_event){0}, error));
    assert_latched(cudrv_event_record(event, idle, error));
    assert_latched(cudrv_event_query(event, &word, error));
    assert_latched(cudrv_event_sync(event, error));
    assert_latched(cudrv_buffer_create_async(idle, 4, 0, &(cudrv_buffer){0}, error));
    assert_latched(cudrv_buffer_read_on(a, 0, &word, 4, idle, error));
    assert_latched(cudrv_buffer_copy(a, 0, b, 0, 4, idle, error));
    assert_latched(cudrv_buffer_copy_across(a, 0, b, 0, 4, error));
    assert_latched(cudrv_buffer_fill(a, 0, 4, 0, 4, idle, error));
    assert_latched(cudrv_graph_launch(graph, idle, error));

    *(uint32_t *)host_address(b) = 1; /* still the caller's */
    assert_ok(cudrv_graph_destroy(graph, error));
    assert_ok(cudrv_event_destroy(event, error));
    assert_ok(cudrv_buffer_destroy(a, error));
    assert_ok(cudrv_buffer_destroy(b, error));
    assert_ok(cudrv_stream_destroy(faulty, error));
    assert_int_equal(counters_of(context).streams, 1);
}

TEST(a_fault_ends_the_wait_of_a_stream_that_depends_on_it) {
    gate closed = new_gate(shared_context());
    cudrv_kernel give_up = test_kernel(shared_context(), "give_up");
    cudrv_stream faulty = new_stream(shared_context()), dependent = new_stream(shared_context());
    hold(closed, faulty);
    queue_fault(give_up, faulty);
    cudrv_event event = record_event(shared_context(), faulty);
    assert_ok(cudrv_stream_wait_event(dependent, event, &test_error));
    release(closed);
    assert_fails(cudrv_stream_sync(dependent, &test_error), CUDRV_ERR_KERNEL_FAULT,
                 advice_after_a_fault());
}

#define assert_counts(actual, ...)                                                                 \
    assert_memory_equal((cudrv_counters[]){actual}, (&(cudrv_counters){__VA_ARGS__}),              \
                        sizeof(cudrv_counters))

TEST(counters_follow_handles_and_bytes) {
    cudrv_context context = shared_context();
    own_stream(context);
    assert_counts(counters_of(context), .contexts = 1);

    cudrv_stream stream = new_stream(context);
    cudrv_event event = new_event(context);
    cudrv_module module = load_ptx_file(context, TEST_KERNELS);
    cudrv_buffer global, buffers[] = {new_buffer(context, 1, 0), pool_buffer(stream, 20),
                                      new_buffer(context, 300, CUDRV_BUFFER_PINNED),
                                      new_buffer(context, 4000, CUDRV_BUFFER_MANAGED)};
    new_view(buffers[3], 0, 100);
    assert_ok(cudrv_module_global(module, "counter", &global, &test_error));
    for (int i = 0; i < 3; i++) find_kernel(module, i == 0 ? "fill" : "tally");
    assert_ok(cudrv_stream_begin_capture(stream, &test_error));
    cudrv_graph graph = end_capture(stream);
    assert_counts(counters_of(context), .contexts = 1, .buffers = 6, .modules = 1, .kernels = 2,
                  .streams = 1, .events = 1, .graphs = 1, .device_bytes = 21, .pinned_bytes = 300,
                  .managed_bytes = 4000);

    for (size_t i = 0; i < LENGTH_OF(buffers); i++)
        assert_ok(cudrv_buffer_destroy(buffers[i], &test_error));
    assert_ok(cudrv_graph_destroy(graph, &test_error));
    assert_ok(cudrv_module_destroy(module, &test_error));
    assert_ok(cudrv_event_destroy(event, &test_error));
    assert_ok(cudrv_stream_destroy(stream, &test_error));
    assert_ok(cudrv_context_sync(context, &test_error));
    assert_counts(counters_of(context), .contexts = 1);
}

TEST(destroyed_memory_is_pending_until_queued_work_is_done) {
    gate closed = new_gate(shared_context());
    cudrv_buffer buffer = new_buffer(shared_context(), 1000, 0);
    cudrv_stream stream = new_stream(shared_context());
    hold(closed, stream);
    assert_ok(cudrv_buffer_fill(buffer, 0, 1000, 0, 1, stream, &test_error));
    assert_ok(cudrv_buffer_destroy(buffer, &test_error));
    cudrv_counters counters = counters_of(shared_context());
    assert_int_equal(counters.buffers, 1); /* the gate's */
    assert_int_equal(counters.device_bytes, 1000);
    assert_int_equal(counters.pending_bytes, 1000);
    release(closed);
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
    counters = counters_of(shared_context());
    assert_int_equal(counters.device_bytes | counters.pending_bytes, 0);
}

TEST(only_launches_that_are_queued_are_counted) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    append(digits, 1, stream);
    append(digits, 2, stream);
    assert_invalid(cudrv_launch(digits.kernel, NULL, NULL, 0, &test_error), "null");
    assert_ok(cudrv_stream_begin_capture(stream, &test_error));
    append(digits, 3, stream);
    cudrv_graph graph = end_capture(stream);
    for (int i = 0; i < 3; i++) assert_ok(cudrv_graph_launch(graph, stream, &test_error));
    assert_ok(cudrv_stream_destroy(stream, &test_error));
    assert_int_equal(counters_of(shared_context()).launches, 2);
    assert_int_equal(counters_of(shared_context()).graph_launches, 3);
}

static cudrv_counters process_counters(void) {
    cudrv_counters counters;
    memset(&counters, 0xFF, sizeof counters);
    assert_ok(cudrv_process_counters(&counters, &test_error));
    return counters;
}

TEST(the_process_sums_its_live_contexts) {
    assert_counts(process_counters(), .contexts = 0);
    cudrv_context other = open_context();
    new_buffer(shared_context(), 100, 0);
    append(new_trail(other), 1, OWN_STREAM);
    assert_counts(process_counters(), .contexts = 2, .buffers = 2, .modules = 1, .kernels = 1,
                  .device_bytes = 104, .launches = 1);
    assert_ok(cudrv_context_destroy(other, &test_error));
    assert_counts(process_counters(), .contexts = 1, .buffers = 1, .device_bytes = 100);
    assert_invalid(cudrv_process_counters(NULL, &test_error), "null");
    assert_invalid(cudrv_context_counters(shared_context(), NULL, &test_error), "null");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(mistakes_timeouts_and_running_work_leave_a_context_healthy),
        isolated_test(health_finds_a_fault_that_nothing_has_waited_for),
        isolated_test(health_tells_whether_a_new_context_will_do),
        isolated_test(a_fault_on_one_stream_is_latched_for_all),
        isolated_test(a_fault_ends_the_wait_of_a_stream_that_depends_on_it),
        fresh_test(counters_follow_handles_and_bytes),
        fresh_test(destroyed_memory_is_pending_until_queued_work_is_done),
        fresh_test(only_launches_that_are_queued_are_counted),
        fresh_test(the_process_sums_its_live_contexts),
    };
    return RUN_TESTS(tests, argc, argv);
}
