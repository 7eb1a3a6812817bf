/* Capturing a stream's work, and replaying it. */
#include "fixture.h"

#define assert_capturing(call) assert_fails(call, CUDRV_ERR_INVALID_STATE, "captur")

static cudrv_stream begin_capture(cudrv_context context) {
    cudrv_stream stream = new_stream(context);
    assert_ok(cudrv_stream_begin_capture(stream, &test_error));
    return stream;
}

static cudrv_graph capture_digit(trail digits, uint32_t digit) {
    cudrv_stream stream = begin_capture(shared_context());
    append(digits, digit, stream);
    return end_capture(stream);
}

static void replay(cudrv_graph graph, cudrv_stream stream) {
    assert_ok(cudrv_graph_launch(graph, stream, &test_error));
}

TEST(captured_work_runs_only_when_it_is_replayed) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    append(digits, 9, stream);
    assert_ok(cudrv_stream_begin_capture(stream, &test_error));
    append(digits, 1, stream);
    append(digits, 2, stream);
    cudrv_graph graph = end_capture(stream);
    assert_int_equal(first_word_on(digits.number, stream), 9);

    replay(graph, stream);
    append(digits, 0, stream);
    replay(graph, stream);
    assert_ok(cudrv_stream_destroy(stream, &test_error));
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
    replay(graph, OWN_STREAM);
    assert_int_equal(first_word(digits.number), 91201212);
}

TEST(copies_and_fills_read_their_memory_at_each_replay) {
    trail digits = new_trail(shared_context());
    cudrv_buffer pinned = new_buffer(shared_context(), 24, CUDRV_BUFFER_PINNED);
    cudrv_copy_2d bytewise = {pinned, 8, 1, digits.number, 0, 1, .row_bytes = 1, .rows = 4};
    cudrv_stream stream = begin_capture(shared_context());
    assert_ok(cudrv_buffer_copy(digits.number, 0, pinned, 0, 4, stream, &test_error));
    append(digits, 5, stream);
    assert_ok(cudrv_buffer_copy_2d(&bytewise, stream, &test_error));
    assert_ok(cudrv_buffer_fill(pinned, 16, 8, 0x0000000200000001, 8, stream, &test_error));
    cudrv_graph graph = end_capture(stream);

    uint32_t *words = host_address(pinned);
    for (uint32_t request = 1000; request < 1003; request++) {
        memcpy(words, (uint32_t[6]){request}, 24);
        replay(graph, stream);
        assert_ok(cudrv_stream_sync(stream, &test_error));
        assert_memory_equal(words, ((uint32_t[]){request, 0, request * 10 + 5, 0, 1, 2}), 24);
    }
}

TEST(arguments_are_copied_at_capture) {
    cudrv_buffer sum = upload(shared_context(), NULL, 4);
    cudrv_kernel sum_list = compiled_kernel(shared_context(), "sum_list");
    cudrv_launch_config config = {.grid = {1}, .block = {1}};
    config.stream = begin_capture(shared_context());
    static uint64_t node[] = {0, 42};
    launch(sum_list, config, ARGS(cudrv_arg_bytes(node, sizeof node), cudrv_arg_buffer(sum)));
    node[1] = 13;
    replay(end_capture(config.stream), OWN_STREAM);
    assert_int_equal(first_word(sum), 42);
}

TEST(an_empty_graph_launches) {
    replay(end_capture(begin_capture(shared_context())), OWN_STREAM);
    assert_context_works(shared_context());
}

static struct {
    trail digits;
    cudrv_stream stream;
    cudrv_graph graph;
    cudrv_status status;
} relay;

static void *take_step(void *step) {
    uint32_t number = (uint32_t)(uintptr_t)step;
    relay.status = number == 0  ? cudrv_stream_begin_capture(relay.stream, &test_error)
                   : number < 4 ? try_append(relay.digits, number, relay.stream, &test_error)
                                : cudrv_stream_end_capture(relay.stream, &relay.graph, &test_error);
    return NULL;
}

TEST(each_step_of_a_capture_may_be_on_another_thread) {
    relay.digits = new_trail(shared_context());
    relay.stream = new_stream(shared_context());
    for (uintptr_t step = 0; step <= 4; step++) {
        pthread_join(start_thread(take_step, (void *)step), NULL);
        assert_ok(relay.status);
    }
    replay(relay.graph, OWN_STREAM);
    assert_int_equal(first_word(relay.digits.number), 123);
}

TEST(other_uses_of_a_capturing_stream_are_refused_and_leave_it_intact) {
    trail digits = new_trail(shared_context());
    cudrv_event event = record_event(shared_context(), OWN_STREAM);
    cudrv_graph earlier = capture_digit(digits, 9);
    cudrv_stream stream = begin_capture(shared_context());
    append(digits, 1, stream);
    uint32_t word = 0;
    assert_capturing(cudrv_stream_begin_capture(stream, &test_error));
    assert_capturing(cudrv_stream_query(stream, &word, &test_error));
    assert_capturing(cudrv_stream_sync(stream, &test_error));
    assert_capturing(cudrv_stream_wait(stream, 0, &test_error));
    assert_capturing(cudrv_stream_wait_event(stream, event, &test_error));
    assert_capturing(cudrv_event_record(event, stream, &test_error));
    assert_capturing(cudrv_buffer_read_on(digits.number, 0, &word, 4, stream, &test_error));
    assert_capturing(cudrv_buffer_write_on(digits.number, 0, &word, 4, stream, &test_error));
    assert_capturing(cudrv_buffer_create_async(stream, 4, 0, &(cudrv_buffer){0}, &test_error));
    assert_capturing(cudrv_graph_launch(earlier, stream, &test_error));
    assert_out_of_range(cudrv_buffer_fill(digits.number, 0, 8, 0, 1, stream, &test_error), "4");
    append(digits, 2, stream);
    replay(end_capture(stream), OWN_STREAM);
    assert_int_equal(first_word(digits.number), 12);
}

TEST(the_rest_of_the_context_works_during_a_capture) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    cudrv_buffer pooled = pool_buffer(stream, 4);
    append(digits, 1, stream);
    cudrv_event before = record_event(shared_context(), stream);
    assert_ok(cudrv_stream_begin_capture(stream, &test_error));
    append(digits, 2, stream);

    assert_context_works(shared_context());
    assert_ok(cudrv_buffer_destroy(pooled, &test_error));
    assert_ok(cudrv_buffer_destroy(new_buffer(shared_context(), 4, 0), &test_error));
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
    assert_true(event_is_done(before));
    assert_int_equal(first_word(digits.number), 1);
    uint32_t health;
    assert_ok(cudrv_context_health(shared_context(), &health, NULL, &test_error));
    assert_int_equal(health, CUDRV_HEALTH_OK);

    replay(end_capture(stream), stream);
    assert_int_equal(first_word_on(digits.number, stream), 12);
}

TEST(launches_of_one_graph_on_two_streams_keep_their_order) {
    trail digits = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    cudrv_graph graph = capture_digit(digits, 2);
    cudrv_stream first = new_stream(shared_context()), second = new_stream(shared_context());
    hold(closed, first);
    append(digits, 1, first);
    replay(graph, first);
    replay(graph, second);
    assert_times_out(cudrv_stream_wait(second, MILLISECONDS(5), &test_error));
    release(closed);
    assert_int_equal(first_word_on(digits.number, second), 122);
}

TEST(a_graph_whose_buffer_or_module_is_gone_queues_nothing) {
    for (int victim = 0; victim < 4; victim++) {
        trail kept = new_trail(shared_context()), lost = new_trail(shared_context());
        cudrv_buffer filled = upload(shared_context(), NULL, 8), view = new_view(filled, 4, 4);
        cudrv_stream stream = begin_capture(shared_context());
        append(kept, 1, stream);
        append(lost, 1, stream);
        assert_ok(cudrv_buffer_fill(view, 0, 4, 0, 1, stream, &test_error));
        cudrv_graph graph = end_capture(stream);

        const cudrv_buffer buffers[] = {lost.number, filled, view};
        assert_ok(victim < 3 ? cudrv_buffer_destroy(buffers[victim], &test_error)
                             : cudrv_module_destroy(lost.module, &test_error));
        assert_dead(cudrv_graph_launch(graph, stream, &test_error));
        assert_int_equal(first_word_on(kept.number, stream), 0);
        assert_ok(cudrv_graph_destroy(graph, &test_error));
    }
}

TEST(what_is_destroyed_during_a_capture_never_runs) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = begin_capture(shared_context());
    append(digits, 1, stream);
    assert_ok(cudrv_buffer_destroy(digits.number, &test_error));
    assert_ok(cudrv_module_destroy(digits.module, &test_error));
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
    cudrv_graph graph; /* either call may be the one that notices */
    cudrv_status status = cudrv_stream_end_capture(stream, &graph, &test_error);
    assert_dead(status == CUDRV_OK ? cudrv_graph_launch(graph, stream, &test_error) : status);
    assert_ok(cudrv_stream_sync(stream, &test_error));
}

TEST(a_queued_launch_outlives_its_graph_and_all_that_it_uses) {
    trail digits = new_trail(shared_context());
    cudrv_buffer result = upload(shared_context(), NULL, 4);
    gate closed = new_gate(shared_context());
    cudrv_stream stream = begin_capture(shared_context());
    append(digits, 6, stream);
    assert_ok(cudrv_buffer_copy(result, 0, digits.number, 0, 4, stream, &test_error));
    cudrv_graph graph = end_capture(stream);
    hold(closed, stream);
    replay(graph, stream);
    assert_ok(cudrv_graph_destroy(graph, &test_error));
    assert_ok(cudrv_buffer_destroy(digits.number, &test_error));
    assert_ok(cudrv_module_destroy(digits.module, &test_error));
    release(closed);
    assert_int_equal(first_word_on(result, stream), 6);
}

TEST(a_capture_is_dropped_with_its_stream_or_its_context) {
    cudrv_context context = open_context();
    trail digits = new_trail(context);
    cudrv_stream stream = begin_capture(context);
    append(digits, 1, stream);
    assert_ok(cudrv_stream_destroy(stream, &test_error));
    assert_ok(cudrv_context_sync(context, &test_error));
    assert_int_equal(first_word(digits.number), 0);
    append(digits, 2, begin_capture(context));
    assert_ok(cudrv_context_destroy(context, &test_error));
}

TEST(misplaced_captures_and_launches_are_refused) {
    cudrv_graph graph = {1};
    assert_capturing(cudrv_stream_end_capture(new_stream(shared_context()), &graph, &test_error));
    assert_int_equal(graph.id, 0);
    assert_invalid(cudrv_stream_begin_capture(own_stream(shared_context()), &test_error),
                   "own stream");

    cudrv_stream stream = begin_capture(shared_context());
    assert_invalid(cudrv_stream_end_capture(stream, NULL, &test_error), "null");
    end_capture(stream);

    cudrv_context other = open_context();
    assert_foreign(cudrv_graph_launch(end_capture(begin_capture(other)), stream, &test_error));
    assert_ok(cudrv_context_destroy(other, &test_error));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(captured_work_runs_only_when_it_is_replayed),
        fresh_test(copies_and_fills_read_their_memory_at_each_replay),
        fresh_test(arguments_are_copied_at_capture),
        fresh_test(an_empty_graph_launches),
        fresh_test(each_step_of_a_capture_may_be_on_another_thread),
        fresh_test(other_uses_of_a_capturing_stream_are_refused_and_leave_it_intact),
        fresh_test(the_rest_of_the_context_works_during_a_capture),
        fresh_test(launches_of_one_graph_on_two_streams_keep_their_order),
        fresh_test(a_graph_whose_buffer_or_module_is_gone_queues_nothing),
        fresh_test(what_is_destroyed_during_a_capture_never_runs),
        fresh_test(a_queued_launch_outlives_its_graph_and_all_that_it_uses),
        fresh_test(a_capture_is_dropped_with_its_stream_or_its_context),
        fresh_test(misplaced_captures_and_launches_are_refused),
    };
    return RUN_TESTS(tests, argc, argv);
}
