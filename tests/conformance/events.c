/* Events: marking a point in a stream, waiting for it, and timing. */
#include "fixture.h"

TEST(an_event_that_was_never_recorded_is_done) {
    cudrv_event event = new_event(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    assert_true(event_is_done(event));
    assert_ok(cudrv_event_wait(event, 0, &test_error));
    assert_ok(cudrv_event_sync(event, &test_error));
    assert_ok(cudrv_stream_wait_event(stream, event, &test_error));
    assert_ok(cudrv_stream_sync(stream, &test_error));
}

TEST(an_event_waits_for_the_work_before_it_and_no_more) {
    trail digits = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    append(digits, 1, stream);
    cudrv_event before = record_event(shared_context(), stream);
    hold(closed, stream);
    cudrv_event after = record_event(shared_context(), stream);

    assert_ok(cudrv_event_sync(before, &test_error));
    assert_int_equal(first_word(digits.number), 1);
    assert_false(event_is_done(after));
    assert_times_out(cudrv_event_wait(after, 0, &test_error));
    assert_times_out(cudrv_event_wait(after, MILLISECONDS(2), &test_error));
    release(closed);
    while (!event_is_done(after)) sleep_milliseconds(1);
    assert_true(stream_is_done(stream));
}

TEST(recording_again_moves_an_event) {
    gate closed = new_gate(shared_context());
    cudrv_stream held = new_stream(shared_context());
    hold(closed, held);
    cudrv_event event = record_event(shared_context(), OWN_STREAM);
    assert_ok(cudrv_event_sync(event, &test_error));
    assert_ok(cudrv_event_record(event, held, &test_error));
    assert_false(event_is_done(event));
    assert_ok(cudrv_event_record(event, OWN_STREAM, &test_error));
    assert_ok(cudrv_event_wait(event, CUDRV_FOREVER, &test_error));
    release(closed);
}

TEST(a_stream_waits_for_an_event_as_it_was_recorded_then) {
    trail digits = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    cudrv_stream first = new_stream(shared_context()), second = new_stream(shared_context());
    hold(closed, first);
    append(digits, 1, first);
    cudrv_event event = record_event(shared_context(), first);
    assert_ok(cudrv_stream_wait_event(second, event, &test_error));
    append(digits, 2, second);

    assert_ok(cudrv_event_record(event, OWN_STREAM, &test_error));
    assert_ok(cudrv_event_destroy(event, &test_error));
    assert_times_out(cudrv_stream_wait(second, MILLISECONDS(5), &test_error));
    release(closed);
    assert_int_equal(first_word_on(digits.number, second), 12);
}

TEST(one_event_chains_many_streams) {
    trail digits = new_trail(shared_context());
    cudrv_event baton;
    assert_ok(cudrv_event_create(shared_context(), CUDRV_EVENT_NO_TIMING, &baton, &test_error));
    for (uint32_t digit = 1; digit <= 9; digit++) {
        cudrv_stream stream = new_stream(shared_context());
        assert_ok(cudrv_stream_wait_event(stream, baton, &test_error));
        append(digits, digit, stream);
        assert_ok(cudrv_event_record(baton, stream, &test_error));
        assert_ok(cudrv_stream_destroy(stream, &test_error));
    }
    assert_ok(cudrv_stream_wait_event(OWN_STREAM, baton, &test_error));
    assert_int_equal(first_word(digits.number), 123456789);
}

static int64_t elapsed(cudrv_event start, cudrv_event end) {
    int64_t nanoseconds;
    assert_ok(cudrv_event_elapsed(start, end, &nanoseconds, &test_error));
    return nanoseconds;
}

TEST(elapsed_time_covers_the_work_between_two_events) {
    gate closed = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    cudrv_event first = record_event(shared_context(), stream);
    hold(closed, stream);
    cudrv_event second = record_event(shared_context(), stream);
    await_arrival(closed, stream);
    assert_fails(cudrv_event_elapsed(first, second, &(int64_t){0}, &test_error),
                 CUDRV_ERR_INVALID_STATE, "not both done");
    sleep_milliseconds(20);
    release(closed);
    assert_ok(cudrv_event_sync(second, &test_error));

    int64_t forwards = elapsed(first, second);
    assert_in_range(forwards, MILLISECONDS(19), MILLISECONDS(600000));
    assert_int_equal(elapsed(second, first), -forwards);
    assert_int_equal(elapsed(second, second), 0);
}

TEST(elapsed_time_needs_two_recorded_events_that_keep_time) {
    cudrv_context other = open_context();
    cudrv_event timed = record_event(shared_context(), OWN_STREAM), untimed;
    assert_ok(cudrv_event_create(shared_context(), CUDRV_EVENT_NO_TIMING, &untimed, &test_error));
    assert_ok(cudrv_event_record(untimed, OWN_STREAM, &test_error));
    assert_ok(cudrv_event_sync(untimed, &test_error));
    int64_t time = 1;
    assert_fails(cudrv_event_elapsed(new_event(shared_context()), timed, &time, &test_error),
                 CUDRV_ERR_INVALID_STATE, "recorded");
    assert_int_equal(time, 0);
    assert_invalid(cudrv_event_elapsed(timed, untimed, &time, &test_error), "NO_TIMING");
    assert_foreign(cudrv_event_elapsed(timed, new_event(other), &time, &test_error));
    assert_invalid(cudrv_event_elapsed(timed, timed, NULL, &test_error), "null");
    assert_ok(cudrv_context_destroy(other, &test_error));
}

TEST(wait_any_gives_the_first_event_that_is_done) {
    gate gates[] = {new_gate(shared_context()), new_gate(shared_context())};
    cudrv_event events[2];
    for (int i = 0; i < 2; i++) {
        cudrv_stream stream = new_stream(shared_context());
        hold(gates[i], stream);
        events[i] = record_event(shared_context(), stream);
    }
    uint32_t index = 0;
    assert_times_out(cudrv_event_wait_any(events, 2, 0, &index, &test_error));
    assert_times_out(cudrv_event_wait_any(events, 2, MILLISECONDS(2), &index, &test_error));
    assert_int_equal(index, 2);

    release(gates[1]);
    assert_ok(cudrv_event_wait_any(events, 2, CUDRV_FOREVER, &index, &test_error));
    assert_int_equal(index, 1);
    release(gates[0]);
    assert_ok(cudrv_event_sync(events[0], &test_error));
    assert_ok(cudrv_event_wait_any(events, 2, 0, &index, &test_error));
    assert_int_equal(index, 0);
}

TEST(wait_any_wakes_for_the_last_of_many) {
    static cudrv_event events[1000];
    const uint32_t last = LENGTH_OF(events) - 1;
    gate never = new_gate(shared_context()), soon = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    hold(never, OWN_STREAM);
    hold(soon, stream);
    for (uint32_t i = 0; i < last; i++) /* each is listed many times */
        events[i] = i < 100 ? record_event(shared_context(), OWN_STREAM) : events[i - 100];
    events[last] = record_event(shared_context(), stream);

    uint32_t index;
    pthread_t opener = release_later(soon);
    cudrv_status status =
        cudrv_event_wait_any(events, last + 1, CUDRV_FOREVER, &index, &test_error);
    pthread_join(opener, NULL);
    assert_ok(status);
    assert_int_equal(index, last);
    release(never);
}

TEST(wait_any_points_at_a_dead_event) {
    gate closed = new_gate(shared_context());
    hold(closed, OWN_STREAM);
    cudrv_event events[] = {record_event(shared_context(), OWN_STREAM),
                            new_event(shared_context())};
    assert_ok(cudrv_event_destroy(events[1], &test_error));
    uint32_t index;
    assert_dead(cudrv_event_wait_any(events, 2, CUDRV_FOREVER, &index, &test_error));
    assert_int_equal(index, 1);
    release(closed);
}

TEST(bad_arguments_are_refused) {
    cudrv_event event = {1};
    assert_invalid(cudrv_event_create(shared_context(), 2, &event, &test_error), "flags 0x2");
    assert_int_equal(event.id, 0);
    assert_invalid(cudrv_event_create(shared_context(), 0, NULL, &test_error), "null");
    event = new_event(shared_context());
    uint32_t index;
    assert_invalid(cudrv_event_query(event, NULL, &test_error), "null");
    assert_invalid(cudrv_event_wait_any(&event, 0, CUDRV_FOREVER, &index, &test_error), "0 events");
    assert_invalid(cudrv_event_wait_any(&event, 1, 0, NULL, &test_error), "null");
    assert_invalid(cudrv_event_wait_any(NULL, 3, 0, &index, &test_error), "null");
    assert_int_equal(index, 3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(an_event_that_was_never_recorded_is_done),
        fresh_test(an_event_waits_for_the_work_before_it_and_no_more),
        fresh_test(recording_again_moves_an_event),
        fresh_test(a_stream_waits_for_an_event_as_it_was_recorded_then),
        fresh_test(one_event_chains_many_streams),
        fresh_test(elapsed_time_covers_the_work_between_two_events),
        fresh_test(elapsed_time_needs_two_recorded_events_that_keep_time),
        fresh_test(wait_any_gives_the_first_event_that_is_done),
        fresh_test(wait_any_wakes_for_the_last_of_many),
        fresh_test(wait_any_points_at_a_dead_event),
        fresh_test(bad_arguments_are_refused),
    };
    return RUN_TESTS(tests, argc, argv);
}
