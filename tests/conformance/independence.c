/* One stream's work, and the waits for it, cost the other streams and the processor nothing. */
#include "fixture.h"

#include <stdatomic.h>

typedef enum {
    STREAM_SYNC,
    STREAM_WAIT,
    EVENT_SYNC,
    EVENT_WAIT,
    WAIT_ANY,
    CONTEXT_SYNC,
    CONTEXT_WAIT,
    READ_ON,
    WAYS_TO_WAIT
} way_to_wait;

typedef struct {
    way_to_wait way;
    cudrv_context context;
    cudrv_stream stream;
    cudrv_event event;
    cudrv_buffer word;
    pthread_t thread;
    atomic_bool began, ended;
    cudrv_status status;
    uint64_t processor_time;
} waiter;

static cudrv_status wait_in_its_way(const waiter *self) {
    const uint64_t hour = MILLISECONDS(3600000);
    uint32_t word;
    switch (self->way) {
    case STREAM_SYNC: return cudrv_stream_sync(self->stream, NULL);
    case STREAM_WAIT: return cudrv_stream_wait(self->stream, hour, NULL);
    case EVENT_SYNC: return cudrv_event_sync(self->event, NULL);
    case EVENT_WAIT: return cudrv_event_wait(self->event, hour, NULL);
    case WAIT_ANY: return cudrv_event_wait_any(&self->event, 1, hour, &word, NULL);
    case CONTEXT_SYNC: return cudrv_context_sync(self->context, NULL);
    case CONTEXT_WAIT: return cudrv_context_wait(self->context, hour, NULL);
    default: return cudrv_buffer_read_on(self->word, 0, &word, 4, self->stream, NULL);
    }
}

static void *run_waiter(void *state) {
    waiter *self = state;
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    self->began = true;
    self->status = wait_in_its_way(self);
    self->processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    self->ended = true;
    return NULL;
}

static waiter waiters[WAYS_TO_WAIT];

/* Holds a new stream at the gate, and has a thread wait for it in each way that there is. */
static cudrv_stream start_waiters(gate closed) {
    cudrv_context context = shared_context();
    cudrv_buffer word = upload(context, NULL, 4);
    cudrv_stream stream = new_stream(context);
    hold(closed, stream);
    cudrv_event event = record_event(context, stream);
    await_arrival(closed, stream);
    for (way_to_wait way = 0; way < WAYS_TO_WAIT; way++) {
        waiters[way] = (waiter){
            .way = way, .context = context, .stream = stream, .event = event, .word = word};
        waiters[way].thread = start_thread(run_waiter, &waiters[way]);
        while (!waiters[way].began) sleep_milliseconds(1);
    }
    return stream;
}

static void join_waiters(cudrv_status expected) {
    for (int i = 0; i < WAYS_TO_WAIT; i++) pthread_join(waiters[i].thread, NULL);
    for (int i = 0; i < WAYS_TO_WAIT; i++) assert_int_equal(waiters[i].status, expected);
}

TEST(waits_on_one_stream_hold_up_no_launch) {
    trail here = new_trail(shared_context()), there = new_trail(shared_context());
    gate closed = new_gate(shared_context());
    cudrv_stream free_stream = new_stream(shared_context()), held = start_waiters(closed);
    for (uint32_t round = 1; round <= 100; round++) {
        assert_ok(cudrv_buffer_write_on(here.number, 0, &round, 4, free_stream, &test_error));
        append(here, 7, free_stream);
        assert_int_equal(first_word_on(here.number, free_stream), round * 10 + 7);
    }
    append(there, 3, held);
    for (int i = 0; i < WAYS_TO_WAIT; i++) assert_false(waiters[i].ended);
    release(closed);
    join_waiters(CUDRV_OK);
    assert_int_equal(first_word_on(there.number, held), 3);
}

TEST(every_wait_sleeps) {
    gate closed = new_gate(shared_context());
    start_waiters(closed);
    sleep_milliseconds(300);
    release(closed);
    join_waiters(CUDRV_OK);
    uint64_t total = 0; /* of them all, since those that spin would share the processors */
    for (int i = 0; i < WAYS_TO_WAIT; i++) total += waiters[i].processor_time;
    assert_in_range(total, 0, MILLISECONDS(150));
}

TEST(destroying_a_cpu_context_ends_every_kind_of_wait) {
    skip_unless_cpu("a GPU's work is waited for");
    start_waiters(new_gate(shared_context()));
    close_shared_context();
    join_waiters(CUDRV_ERR_INVALID_HANDLE);
}

TEST(the_contexts_own_stream_is_not_ordered_against_the_others) {
    trail digits = new_trail(shared_context());
    gate first = new_gate(shared_context()), second = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    hold(first, stream);
    append(digits, 1, OWN_STREAM);
    assert_int_equal(first_word(digits.number), 1);
    release(first);

    hold(second, OWN_STREAM);
    append(digits, 2, stream);
    assert_int_equal(first_word_on(digits.number, stream), 12);
    release(second);
}

TEST(a_contexts_sync_ignores_other_contexts) {
    cudrv_context other = open_context();
    trail digits = new_trail(other);
    gate closed = new_gate(shared_context());
    hold(closed, OWN_STREAM);
    await_arrival(closed, own_stream(shared_context()));
    append(digits, 1, OWN_STREAM);
    assert_ok(cudrv_context_sync(other, &test_error));
    release(closed);
    assert_ok(cudrv_context_destroy(other, &test_error));
}

static void assert_long_kernel_starves_nothing(const char *workers) {
    skip_unless_cpu("a GPU lets a large grid keep every multiprocessor");
    set_variable("CUDRV_CPU_THREADS", workers);
    cudrv_context context = shared_context();
    set_variable("CUDRV_CPU_THREADS", NULL);
    gate closed = new_gate(context);
    cudrv_launch_config hog = {.grid = {1000}, .block = {1}};
    assert_ok(cudrv_stream_create(context, INT32_MIN, 0, &hog.stream, &test_error));
    launch(closed.kernel, hog, ARGS(cudrv_arg_buffer(closed.memory)));
    await_arrival(closed, hog.stream);

    cudrv_buffer total = upload(context, NULL, 4);
    cudrv_launch_config modest = {.grid = {50}, .block = {64}, .stream = new_stream(context)};
    launch(test_kernel(context, "tally"), modest, ARGS(cudrv_arg_buffer(total)));
    assert_int_equal(first_word_on(total, modest.stream), 50 * 64);
    release(closed);
}

TEST(an_urgent_kernel_on_every_worker_starves_no_other_stream) {
    assert_long_kernel_starves_nothing("3");
}

TEST(a_kernel_on_the_only_worker_starves_no_other_stream) {
    assert_long_kernel_starves_nothing("1");
}

TEST(idle_contexts_use_no_processor_time) {
    cudrv_context contexts[4];
    for (size_t i = 0; i < LENGTH_OF(contexts); i++) {
        contexts[i] = open_context();
        assert_context_works(contexts[i]);
        append(new_trail(contexts[i]), 1, new_stream(contexts[i]));
        assert_ok(cudrv_context_wait(contexts[i], MILLISECONDS(3600000), &test_error));
    }
    sleep_milliseconds(20); /* threads may spin for a moment before they sleep */
    uint64_t start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    sleep_milliseconds(200);
    assert_in_range(read_clock(CLOCK_PROCESS_CPUTIME_ID) - start, 0, MILLISECONDS(20));
    for (size_t i = 0; i < LENGTH_OF(contexts); i++)
        assert_ok(cudrv_context_destroy(contexts[i], &test_error));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(waits_on_one_stream_hold_up_no_launch),
        fresh_test(every_wait_sleeps),
        fresh_test(destroying_a_cpu_context_ends_every_kind_of_wait),
        fresh_test(the_contexts_own_stream_is_not_ordered_against_the_others),
        fresh_test(a_contexts_sync_ignores_other_contexts),
        fresh_test(an_urgent_kernel_on_every_worker_starves_no_other_stream),
        fresh_test(a_kernel_on_the_only_worker_starves_no_other_stream),
        fresh_test(idle_contexts_use_no_processor_time),
    };
    return RUN_TESTS(tests, argc, argv);
}
