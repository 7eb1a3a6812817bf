#include "fixture.h"

#include <stdatomic.h>

cudrv_kernel compiled_kernel(cudrv_context context, const char *name) {
    return find_kernel(load_ptx_file(context, COMPILED_KERNELS), name);
}

cudrv_stream new_stream(cudrv_context context) {
    cudrv_stream stream;
    assert_ok(cudrv_stream_create(context, 0, 0, &stream, &test_error));
    return stream;
}

cudrv_stream own_stream(cudrv_context context) {
    cudrv_stream stream;
    assert_ok(cudrv_context_stream(context, &stream, &test_error));
    return stream;
}

cudrv_event new_event(cudrv_context context) {
    cudrv_event event;
    assert_ok(cudrv_event_create(context, 0, &event, &test_error));
    return event;
}

cudrv_event record_event(cudrv_context context, cudrv_stream stream) {
    cudrv_event event = new_event(context);
    assert_ok(cudrv_event_record(event, stream, &test_error));
    return event;
}

cudrv_buffer new_buffer(cudrv_context context, uint64_t size, uint32_t flags) {
    cudrv_buffer buffer;
    assert_ok(cudrv_buffer_create(context, size, flags, &buffer, &test_error));
    return buffer;
}

cudrv_buffer pool_buffer(cudrv_stream stream, uint64_t size) {
    cudrv_buffer buffer;
    assert_ok(cudrv_buffer_create_async(stream, size, 0, &buffer, &test_error));
    return buffer;
}

cudrv_buffer new_view(cudrv_buffer buffer, uint64_t offset, uint64_t size) {
    cudrv_buffer view;
    assert_ok(cudrv_buffer_view(buffer, offset, size, &view, &test_error));
    return view;
}

cudrv_graph end_capture(cudrv_stream stream) {
    cudrv_graph graph;
    assert_ok(cudrv_stream_end_capture(stream, &graph, &test_error));
    return graph;
}

void *host_address(cudrv_buffer buffer) {
    void *address;
    assert_ok(cudrv_buffer_host_address(buffer, &address, &test_error));
    return address;
}

uint64_t device_address(cudrv_buffer buffer) {
    uint64_t address;
    assert_ok(cudrv_buffer_device_address(buffer, &address, &test_error));
    return address;
}

bool stream_is_done(cudrv_stream stream) {
    uint32_t done = 2;
    assert_ok(cudrv_stream_query(stream, &done, &test_error));
    assert_in_range(done, 0, 1);
    return done;
}

bool event_is_done(cudrv_event event) {
    uint32_t done = 2;
    assert_ok(cudrv_event_query(event, &done, &test_error));
    assert_in_range(done, 0, 1);
    return done;
}

uint32_t first_word_on(cudrv_buffer buffer, cudrv_stream stream) {
    uint32_t word = 0;
    assert_ok(cudrv_buffer_read_on(buffer, 0, &word, sizeof word, stream, &test_error));
    return word;
}

cudrv_counters counters_of(cudrv_context context) {
    cudrv_counters counters;
    assert_ok(cudrv_context_counters(context, &counters, &test_error));
    return counters;
}

uint32_t device_attribute(int32_t attribute) {
    int32_t value;
    assert_ok(cudrv_device_attribute(test_device(), attribute, &value, &test_error));
    return (uint32_t)value;
}

uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

const char *advice_after_a_fault(void) {
    return test_device() == CUDRV_DEVICE_CPU ? "open another" : "new process";
}

trail new_trail(cudrv_context context) {
    cudrv_module module = load_ptx_file(context, COMPILED_KERNELS);
    return (trail){module, find_kernel(module, "append"), upload(context, NULL, sizeof(uint32_t))};
}

cudrv_status try_append(trail digits, uint32_t digit, cudrv_stream stream, cudrv_error *error) {
    cudrv_launch_config config = {.grid = {1}, .block = {1}, .stream = stream};
    return cudrv_launch(digits.kernel, &config,
                        ARGS(cudrv_arg_buffer(digits.number), cudrv_arg_u32(digit)), error);
}

void append(trail digits, uint32_t digit, cudrv_stream stream) {
    assert_ok(try_append(digits, digit, stream, &test_error));
}

struct gate_flags {
    atomic_uint open, reached, gave_up;
};

static gate gates[16];
static size_t gate_count;

gate new_gate(cudrv_context context) {
    gate made = {.kernel = compiled_kernel(context, "wait_at_gate"),
                 .memory = new_buffer(context, sizeof *made.flags, CUDRV_BUFFER_PINNED)};
    made.flags = host_address(made.memory);
    made.flags->open = made.flags->reached = made.flags->gave_up = 0;
    assert_true(gate_count < LENGTH_OF(gates));
    gates[gate_count++] = made;
    return made;
}

void hold(gate closed, cudrv_stream stream) {
    launch(closed.kernel, (cudrv_launch_config){.grid = {1}, .block = {1}, .stream = stream},
           ARGS(cudrv_arg_buffer(closed.memory)));
}

void await_arrival(gate closed, cudrv_stream stream) {
    /* A driver may keep work to itself until someone asks about it. */
    while (!closed.flags->reached)
        assert_times_out(cudrv_stream_wait(stream, MILLISECONDS(1), &test_error));
}

void release(gate closed) {
    closed.flags->open = 1;
    if (closed.flags->gave_up) fail_msg("%s", "a call waited for work that was held back");
}

static void *sleep_and_open(void *flags) {
    sleep_milliseconds(LATER_MILLISECONDS);
    ((struct gate_flags *)flags)->open = 1;
    return NULL;
}

pthread_t release_later(gate closed) {
    return start_thread(sleep_and_open, closed.flags);
}

int open_gates_and_close_context(void **state) {
    (void)state;
    while (gate_count > 0) {
        gate left = gates[--gate_count];
        if (cudrv_buffer_size(left.memory, &(uint64_t){0}, NULL) == CUDRV_OK) left.flags->open = 1;
    }
    close_shared_context();
    return 0;
}

void sleep_milliseconds(int count) {
    nanosleep(&(struct timespec){count / 1000, (long)MILLISECONDS(count % 1000)}, NULL);
}

pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}
