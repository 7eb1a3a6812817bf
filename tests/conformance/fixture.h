/* What the tests of queued work share. A helper that fails, fails the test. */
#pragma once

#include "support/support.h"

#include <pthread.h>
#include <time.h>

#define MILLISECONDS(count) ((uint64_t)(count) * 1000000)
#define OWN_STREAM ((cudrv_stream){0})

#define assert_invalid(call, ...) assert_fails(call, CUDRV_ERR_INVALID_ARGUMENT, __VA_ARGS__)
#define assert_out_of_range(call, ...) assert_fails(call, CUDRV_ERR_OUT_OF_RANGE, __VA_ARGS__)
#define assert_times_out(call) assert_fails(call, CUDRV_ERR_TIMEOUT, " ns")
#define assert_dead(call) assert_fails(call, CUDRV_ERR_INVALID_HANDLE, "destroyed")
#define assert_foreign(call) assert_invalid(call, "another context")

/* Like cmocka_unit_test, but the next test gets a new shared context, even after a failure. */
#define fresh_test(test) cmocka_unit_test_teardown(test, open_gates_and_close_context)
int open_gates_and_close_context(void **state);

/* ---- Making things ------------------------------------------------------ */

/* A kernel of kernels.cu, beside this file, from a new module. */
#define COMPILED_KERNELS CUDRV_SOURCE_DIR "/tests/conformance/kernels.ptx"
cudrv_kernel compiled_kernel(cudrv_context context, const char *name);

cudrv_stream new_stream(cudrv_context context);
cudrv_stream own_stream(cudrv_context context);
cudrv_event new_event(cudrv_context context);
cudrv_event record_event(cudrv_context context, cudrv_stream stream);
cudrv_buffer new_buffer(cudrv_context context, uint64_t size, uint32_t flags);
cudrv_buffer pool_buffer(cudrv_stream stream, uint64_t size);
cudrv_buffer new_view(cudrv_buffer buffer, uint64_t offset, uint64_t size);
cudrv_graph end_capture(cudrv_stream stream);

/* ---- Asking ------------------------------------------------------------- */

void *host_address(cudrv_buffer buffer);
uint64_t device_address(cudrv_buffer buffer);
bool stream_is_done(cudrv_stream stream);
bool event_is_done(cudrv_event event);
uint32_t first_word_on(cudrv_buffer buffer, cudrv_stream stream);
cudrv_counters counters_of(cudrv_context context);
uint32_t device_attribute(int32_t attribute);
uint64_t read_clock(clockid_t clock); /* in nanoseconds */

/* Words that are in the message of every fault on the device under test. */
const char *advice_after_a_fault(void);

/* ---- Work that shows its order ------------------------------------------ */

/* A number on the device, which starts at 0. Each launch appends a decimal digit to it. */
typedef struct {
    cudrv_module module;
    cudrv_kernel kernel;
    cudrv_buffer number;
} trail;

trail new_trail(cudrv_context context);
cudrv_status try_append(trail digits, uint32_t digit, cudrv_stream stream, cudrv_error *error);
void append(trail digits, uint32_t digit, cudrv_stream stream);

/* ---- Work that is held back --------------------------------------------- */

/* A kernel that spins on a flag in pinned memory. NVIDIA's driver may wait for running kernels
 * when it loads a module, or allocates or frees memory, so do those before holding a stream. */
typedef struct {
    cudrv_kernel kernel;
    cudrv_buffer memory;
    struct gate_flags *flags;
} gate;

gate new_gate(cudrv_context context);

/* Queues the kernel, so that the stream's later work cannot start. */
void hold(gate closed, cudrv_stream stream);

/* Returns once the kernel runs. */
void await_arrival(gate closed, cudrv_stream stream);

/* Ends the kernel, and fails the test if it had to give up. */
void release(gate closed);

/* Starts a thread that ends the kernel after a while. The caller joins it. */
pthread_t release_later(gate closed);
enum { LATER_MILLISECONDS = 100 };

void sleep_milliseconds(int count);
pthread_t start_thread(void *(*body)(void *), void *argument);
