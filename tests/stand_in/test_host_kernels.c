/* Host kernels, which also show which worker does what. */
#include "cpu/device/provider.h"
#include "stand_in/harness.h"

#include <stdatomic.h>

enum { WORKERS = 2, ENDLESS = INT32_MAX, PAUSE_NS = 1000000 };

static void bind_kernel(const char *name, cudrv_host_kernel function, void *user) {
    assert_success(cpu_extras.set_host_kernel(test_module(), name, function, user));
}

static const char *fault_report(void) {
    static char words[1024];
    text_buffer report = text_over(words, sizeof words);
    CUcontext context;
    assert_success(cu.cuCtxGetCurrent(&context));
    cpu_extras.explain_fault(context, &report);
    return words;
}

/* As the kernel `tally`, but adds *user besides. */
static int32_t tally_more(const cudrv_host_launch *launch, uint64_t first, uint64_t count,
                          void *user) {
    uint32_t *counts = cudrv_host_buffer(launch, 0, 4 * (first + count)), amount;
    memcpy(&amount, launch->params[1], sizeof amount);
    if (!counts || launch->worker >= WORKERS) return 7;
    for (uint64_t block = first; block < first + count; block++)
        counts[block] += amount + *(uint32_t *)user;
    return 0;
}

CONTEXT_TEST(a_launch_keeps_the_function_that_it_was_queued_with) {
    enum { BLOCKS = 1000 };
    uint32_t tens = 10, hundreds = 100, *counts = pinned_words(BLOCKS);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    bind_kernel("tally", tally_more, &tens);
    assert_success(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_success(try_blocks("tally", BLOCKS, stream, ADDRESS_OF(counts), 1));
    CUgraphExec graph = end_capture(stream);
    CUdeviceptr gate = close_gate(stream);
    bind_kernel("tally", tally_more, &hundreds);
    assert_success(try_blocks("tally", BLOCKS, stream, ADDRESS_OF(counts), 1));
    bind_kernel("tally", NULL, NULL);
    assert_success(try_blocks("tally", BLOCKS, stream, ADDRESS_OF(counts), 1));
    assert_success(cu.cuGraphLaunch(graph, stream));
    open_gate(gate);
    assert_success(cu.cuStreamSynchronize(stream));
    for (size_t block = 0; block < BLOCKS; block++) assert_int_equal(counts[block], 113);
    assert_result(cpu_extras.set_host_kernel(test_module(), "absent", tally_more, NULL),
                  CUDA_ERROR_NOT_FOUND);
}

CONTEXT_TEST(a_failure_is_a_fault_that_names_its_cause) {
    uint32_t none = 0;
    bind_kernel("tally", tally_more, &none);
    assert_success(try_blocks("tally", 3, NULL, new_words(2), 1));
    assert_result(cu.cuStreamSynchronize(NULL), CUDA_ERROR_LAUNCH_FAILED);
    assert_holds(fault_report(), "host kernel \"tally\" returned 7 for blocks 2 to 2",
                 "refused 12 bytes", "a buffer of 8 bytes");
}

/* Takes its time over each block, and counts the helper's calls. */
static int32_t dawdle(const cudrv_host_launch *launch, uint64_t first, uint64_t count, void *user) {
    (void)first;
    if (launch->worker > 0) atomic_fetch_add((atomic_uint *)user, 1);
    os_sleep_ns(count * PAUSE_NS);
    return 0;
}

TEST(the_time_limit_is_looked_at_between_ranges) {
    atomic_uint helped = 0;
    cpu_extras.set_time_limit(enter_context(), 10);
    bind_kernel("tally", dawdle, &helped);
    assert_success(try_blocks("tally", ENDLESS, NULL, 0, 0));
    assert_result(cu.cuStreamSynchronize(NULL), CUDA_ERROR_LAUNCH_TIMEOUT);
    assert_holds(fault_report(), "time limit of 10 ms", "\"tally\"");
    leave_context();
}

static void start_dawdling(const char *name, int priority, atomic_uint *helped) {
    CUstream stream;
    assert_success(cu.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority));
    bind_kernel(name, dawdle, helped);
    assert_success(try_blocks(name, ENDLESS, stream, 0, 0));
}

static void await_help(atomic_uint *helped) {
    unsigned enough = atomic_load(helped) + 5;
    while (atomic_load(helped) < enough) os_sleep_ns(PAUSE_NS);
}

/* Leaving the context then stops all three between ranges. */
CONTEXT_TEST(the_helper_goes_to_the_most_urgent_launch) {
    static atomic_uint ordinary, urgent, latecomer;
    start_dawdling("store", 0, &ordinary);
    await_help(&ordinary);
    start_dawdling("append", -2, &urgent);
    await_help(&urgent);
    unsigned left_at = atomic_load(&ordinary);
    start_dawdling("tally", -1, &latecomer);
    await_help(&urgent);
    assert_int_equal(atomic_load(&ordinary), left_at);
    assert_int_equal(atomic_load(&latecomer), 0);
}

CONTEXT_TEST(a_cooperative_grid_has_at_most_a_block_for_each_worker) {
    uint32_t none = 0, *counts = pinned_words(WORKERS);
    bind_kernel("tally", tally_more, &none);
    assert_result(try_cooperative("tally", WORKERS + 1, NULL, 0, 1),
                  CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    assert_success(try_cooperative("tally", WORKERS, NULL, ADDRESS_OF(counts), 1));
    assert_success(cu.cuStreamSynchronize(NULL));
    assert_int_equal(counts[0] + counts[1], WORKERS);
}

int main(int argc, char **argv) {
    set_variable("CUDRV_CPU_THREADS", "2"); /* WORKERS */
    set_variable("CUDRV_TEST_DEVICE", NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_keeps_the_function_that_it_was_queued_with),
        cmocka_unit_test(a_failure_is_a_fault_that_names_its_cause),
        cmocka_unit_test(the_time_limit_is_looked_at_between_ranges),
        cmocka_unit_test(the_helper_goes_to_the_most_urgent_launch),
        cmocka_unit_test(a_cooperative_grid_has_at_most_a_block_for_each_worker),
    };
    return RUN_TESTS(tests, argc, argv);
}
