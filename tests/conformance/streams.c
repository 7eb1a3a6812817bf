/* Streams: order, priorities, queries and waits. */
#include "fixture.h"

TEST(a_stream_runs_its_work_in_order) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    for (uint32_t digit = 1; digit <= 9; digit++) append(digits, digit, stream);
    assert_int_equal(first_word_on(digits.number, stream), 123456789);
}

TEST(zero_and_the_contexts_stream_are_one_stream) {
    cudrv_stream own = own_stream(shared_context());
    assert_int_equal(own_stream(shared_context()).id, own.id);
    trail digits = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    hold(closed, OWN_STREAM);
    assert_false(stream_is_done(own));
    append(digits, 1, own);
    append(digits, 2, OWN_STREAM);
    append(digits, 3, own);
    release(closed);
    assert_int_equal(first_word(digits.number), 123);
}

TEST(the_contexts_stream_cannot_be_destroyed) {
    assert_invalid(cudrv_stream_destroy(own_stream(shared_context()), &test_error), "own stream");
    assert_context_works(shared_context());
}

static int32_t priority_of(cudrv_stream stream) {
    int32_t priority = 99;
    assert_ok(cudrv_stream_priority(stream, &priority, &test_error));
    return priority;
}

static int32_t priority_granted(int32_t asked) {
    cudrv_stream stream;
    assert_ok(cudrv_stream_create(shared_context(), asked, 0, &stream, &test_error));
    trail digits = new_trail(shared_context());
    append(digits, 7, stream);
    assert_int_equal(first_word_on(digits.number, stream), 7);
    return priority_of(stream);
}

TEST(priorities_are_kept_within_the_devices_range) {
    int32_t least, most;
    assert_ok(cudrv_context_priority_range(shared_context(), &least, &most, &test_error));
    assert_true(most <= 0 && least >= 0);
    for (int32_t asked = most; asked <= least; asked++)
        assert_int_equal(priority_granted(asked), asked);
    assert_int_equal(priority_granted(INT32_MIN), most);
    assert_int_equal(priority_granted(INT32_MAX), least);
    assert_int_equal(priority_of(own_stream(shared_context())), 0);
}

TEST(an_idle_stream_is_done) {
    cudrv_stream stream = new_stream(shared_context());
    assert_true(stream_is_done(stream));
    assert_ok(cudrv_stream_wait(stream, 0, &test_error));
    assert_ok(cudrv_stream_sync(stream, &test_error));
    assert_ok(cudrv_context_wait(shared_context(), 0, &test_error));
}

TEST(polling_alone_sees_work_through) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    append(digits, 1, stream);
    while (!stream_is_done(stream)) sleep_milliseconds(1);
    append(digits, 2, stream);
    while (cudrv_stream_wait(stream, 0, NULL) == CUDRV_ERR_TIMEOUT) sleep_milliseconds(1);
    append(digits, 3, stream);
    while (cudrv_context_wait(shared_context(), 0, NULL) == CUDRV_ERR_TIMEOUT)
        sleep_milliseconds(1);
    assert_int_equal(first_word(digits.number), 123);
}

TEST(a_wait_times_out_and_the_work_goes_on) {
    trail digits = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    hold(closed, stream);
    append(digits, 5, stream);
    assert_false(stream_is_done(stream));
    assert_times_out(cudrv_stream_wait(stream, 0, &test_error));
    assert_times_out(cudrv_context_wait(shared_context(), 0, &test_error));

    uint64_t start = read_clock(CLOCK_MONOTONIC);
    assert_times_out(cudrv_stream_wait(stream, MILLISECONDS(10), &test_error));
    assert_times_out(cudrv_context_wait(shared_context(), MILLISECONDS(10), &test_error));
    assert_true(read_clock(CLOCK_MONOTONIC) - start >= MILLISECONDS(20));

    release(closed);
    assert_ok(cudrv_stream_wait(stream, CUDRV_FOREVER, &test_error));
    assert_true(stream_is_done(stream));
    assert_int_equal(first_word(digits.number), 5);
}

TEST(a_huge_timeout_does_not_wrap_around) {
    gate closed = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    hold(closed, stream);
    pthread_t opener = release_later(closed);
    cudrv_status status = cudrv_stream_wait(stream, CUDRV_FOREVER - 1, &test_error);
    pthread_join(opener, NULL);
    assert_ok(status);
}

TEST(a_contexts_sync_covers_every_stream) {
    trail trails[6];
    for (uint32_t i = 0; i < LENGTH_OF(trails); i++) trails[i] = new_trail(shared_context());
    for (uint32_t i = 0; i < LENGTH_OF(trails); i++) {
        cudrv_stream stream = new_stream(shared_context());
        append(trails[i], i + 1, stream);
        if (i % 2 == 0) assert_ok(cudrv_stream_destroy(stream, &test_error));
    }
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
    for (uint32_t i = 0; i < LENGTH_OF(trails); i++)
        assert_int_equal(first_word(trails[i].number), i + 1);
}

TEST(a_destroyed_streams_work_still_runs) {
    trail digits = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    hold(closed, stream);
    append(digits, 4, stream);
    cudrv_event end = record_event(shared_context(), stream);
    assert_ok(cudrv_stream_destroy(stream, &test_error));
    assert_dead(try_append(digits, 5, stream, &test_error));
    assert_times_out(cudrv_context_wait(shared_context(), MILLISECONDS(1), &test_error));
    release(closed);
    assert_ok(cudrv_event_sync(end, &test_error));
    assert_int_equal(first_word(digits.number), 4);
}

TEST(another_contexts_stream_is_refused) {
    cudrv_context other = open_context();
    cudrv_stream foreign = new_stream(other);
    trail digits = new_trail(shared_context());
    cudrv_buffer word = digits.number, spare = upload(shared_context(), NULL, 4);
    assert_foreign(try_append(digits, 1, foreign, &test_error));
    assert_foreign(cudrv_buffer_write_on(word, 0, "abcd", 4, foreign, &test_error));
    assert_foreign(cudrv_buffer_read_on(word, 0, &(uint32_t){0}, 4, foreign, &test_error));
    assert_foreign(cudrv_buffer_copy(word, 0, spare, 0, 4, foreign, &test_error));
    assert_foreign(cudrv_buffer_fill(word, 0, 4, 1, 1, foreign, &test_error));
    assert_foreign(cudrv_event_record(new_event(shared_context()), foreign, &test_error));
    assert_foreign(cudrv_stream_wait_event(foreign, new_event(shared_context()), &test_error));
    assert_ok(cudrv_context_destroy(other, &test_error));
    assert_int_equal(first_word(word), 0);
}

TEST(bad_arguments_are_refused) {
    cudrv_context context = shared_context();
    cudrv_stream stream = {1};
    assert_invalid(cudrv_stream_create(context, 0, 1, &stream, &test_error), "flags 0x1");
    assert_int_equal(stream.id, 0);
    stream = new_stream(context);
    assert_invalid(cudrv_stream_create(context, 0, 0, NULL, &test_error), "null");
    assert_invalid(cudrv_context_stream(context, NULL, &test_error), "null");
    assert_invalid(cudrv_context_priority_range(context, NULL, &(int32_t){0}, &test_error), "null");
    assert_invalid(cudrv_context_priority_range(context, &(int32_t){0}, NULL, &test_error), "null");
    assert_invalid(cudrv_stream_priority(stream, NULL, &test_error), "null");
    assert_invalid(cudrv_stream_query(stream, NULL, &test_error), "null");
    assert_fails(cudrv_stream_sync(OWN_STREAM, &test_error), CUDRV_ERR_INVALID_HANDLE,
                 "cudrv_context_stream");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(a_stream_runs_its_work_in_order),
        fresh_test(zero_and_the_contexts_stream_are_one_stream),
        fresh_test(the_contexts_stream_cannot_be_destroyed),
        fresh_test(priorities_are_kept_within_the_devices_range),
        fresh_test(an_idle_stream_is_done),
        fresh_test(polling_alone_sees_work_through),
        fresh_test(a_wait_times_out_and_the_work_goes_on),
        fresh_test(a_huge_timeout_does_not_wrap_around),
        fresh_test(a_contexts_sync_covers_every_stream),
        fresh_test(a_destroyed_streams_work_still_runs),
        fresh_test(another_contexts_stream_is_refused),
        fresh_test(bad_arguments_are_refused),
    };
    return RUN_TESTS(tests, argc, argv);
}
