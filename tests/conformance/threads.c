/* Any call works from any thread, at the same time as any other. */
#include "support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 64 };

/* cmocka's assertions belong to the main thread, so the others count what goes wrong. */
static atomic_int surprises;

static bool expect_either(cudrv_status status, cudrv_status tolerated, const cudrv_error *error) {
    if (status == CUDRV_OK || status == tolerated) return status == CUDRV_OK;
    if (surprises++ == 0) print_error("%s: %s\n", cudrv_status_name(status), error->message);
    return false;
}

#define expect_ok(call) expect_either(call, CUDRV_OK, &error)
#define expect_ok_or_dead(call) expect_either(call, CUDRV_ERR_INVALID_HANDLE, &error)

/* Each thread's argument is its number. */
static void run_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    surprises = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_int_equal(surprises, 0);
}

static struct {
    cudrv_context context;
    cudrv_module module;
    cudrv_buffer total;
    cudrv_kernel found[THREADS];
} common;

static void set_up_common(void) {
    common.context = shared_context();
    common.module = load_ptx_file(common.context, TEST_KERNELS);
    common.total = upload(common.context, NULL, 4);
}

static void *add_to_total(void *number) {
    cudrv_error error;
    cudrv_kernel *tally = &common.found[(uintptr_t)number];
    cudrv_launch_config config = cudrv_launch_1d(8, 8);
    expect_ok(cudrv_module_kernel(common.module, "tally", tally, &error));
    for (int i = 0; i < 50; i++)
        expect_ok(cudrv_launch(*tally, &config, ARGS(cudrv_arg_buffer(common.total)), &error));
    return NULL;
}

TEST(threads_share_one_kernel_and_lose_no_launch) {
    set_up_common();
    run_threads(add_to_total);
    assert_int_equal(first_word(common.total), THREADS * 50 * 8);
    for (int i = 1; i < THREADS; i++) assert_int_equal(common.found[i].id, common.found[0].id);
}

static void *serve_requests(void *number) {
    cudrv_error error;
    cudrv_kernel fill;
    cudrv_launch_config config = cudrv_launch_1d(100, 32);
    expect_ok(cudrv_module_kernel(common.module, "fill", &fill, &error));
    for (uint32_t request = 0; request < 10; request++) {
        uint32_t value = (uint32_t)(uintptr_t)number << 16 | request, last = 0;
        cudrv_buffer out;
        expect_ok(cudrv_buffer_create(common.context, 400, 0, &out, &error));
        const cudrv_arg args[] = {cudrv_arg_buffer(out), cudrv_arg_u32(value), cudrv_arg_u32(100)};
        expect_ok(cudrv_launch(fill, &config, args, 3, &error));
        expect_ok(cudrv_buffer_read(out, 396, &last, 4, &error));
        expect_ok(cudrv_buffer_destroy(out, &error));
        if (last != value) surprises++;
    }
    return NULL;
}

TEST(each_thread_gets_its_own_results) {
    set_up_common();
    run_threads(serve_requests);
}

static atomic_int successes;

static void *destroy_common_module(void *number) {
    (void)number;
    cudrv_error error;
    successes += expect_ok_or_dead(cudrv_module_destroy(common.module, &error));
    return NULL;
}

TEST(exactly_one_destroy_succeeds) {
    set_up_common();
    run_threads(destroy_common_module);
    assert_int_equal(successes, 1);
}

/* Handles that every thread uses, replaces and destroys at random. */
typedef struct {
    _Atomic uint64_t context, buffer, module;
} contested_handles;

static contested_handles contested[2];
static char *kernels_text;
static atomic_int contested_launches;

static void replace_context(contested_handles *ids) {
    cudrv_error error;
    cudrv_context fresh;
    if (!expect_ok(cudrv_context_create(test_device(), 0, &fresh, &error))) return;
    cudrv_context old = {atomic_exchange(&ids->context, fresh.id)};
    expect_ok_or_dead(cudrv_context_destroy(old, &error));
}

static void replace_buffer(contested_handles *ids) {
    cudrv_error error;
    cudrv_buffer fresh;
    expect_ok_or_dead(cudrv_buffer_create((cudrv_context){ids->context}, 4, 0, &fresh, &error));
    cudrv_buffer old = {atomic_exchange(&ids->buffer, fresh.id)};
    expect_ok_or_dead(cudrv_buffer_destroy(old, &error));
}

static void replace_module(contested_handles *ids) {
    cudrv_error error;
    cudrv_module fresh;
    expect_ok_or_dead(cudrv_module_load((cudrv_context){ids->context}, kernels_text,
                                        strlen(kernels_text), &fresh, &error));
    cudrv_module old = {atomic_exchange(&ids->module, fresh.id)};
    expect_ok_or_dead(cudrv_module_destroy(old, &error));
}

static void launch_on_buffer(contested_handles *ids) {
    cudrv_error error;
    cudrv_kernel tally;
    cudrv_launch_config config = cudrv_launch_1d(32, 32);
    expect_ok_or_dead(cudrv_module_kernel((cudrv_module){ids->module}, "tally", &tally, &error));
    cudrv_arg total = cudrv_arg_buffer((cudrv_buffer){ids->buffer});
    cudrv_status status = cudrv_launch(tally, &config, &total, 1, &error);
    /* For a moment the buffer and the module may be of an old context and its successor. */
    if (status != CUDRV_ERR_INVALID_ARGUMENT) contested_launches += expect_ok_or_dead(status);
}

static void copy_between_buffers(contested_handles *ids) {
    cudrv_error error;
    cudrv_buffer counter;
    uint32_t word = 0;
    expect_ok_or_dead(
        cudrv_module_global((cudrv_module){ids->module}, "counter", &counter, &error));
    expect_ok_or_dead(cudrv_buffer_read(counter, 0, &word, 4, &error));
    expect_ok_or_dead(cudrv_buffer_write((cudrv_buffer){ids->buffer}, 0, &word, 4, &error));
}

static void *contend(void *number) {
    uint32_t random = (uint32_t)(uintptr_t)number;
    for (int step = 0; step < 300; step++) {
        random = random * 1664525 + 1013904223;
        contested_handles *ids = &contested[random >> 31];
        uint32_t percent = (random >> 8) % 100;
        if (percent < 1)
            replace_context(ids);
        else if (percent < 6)
            replace_module(ids);
        else if (percent < 30)
            replace_buffer(ids);
        else if (percent < 40)
            copy_between_buffers(ids);
        else
            launch_on_buffer(ids);
    }
    return NULL;
}

/* Memory freed under a launch would show as a fault, which is not tolerated. */
TEST(destroying_races_with_every_use) {
    shared_context(); /* keeps a GPU's primary context, which is slow to start, alive */
    kernels_text = read_file(TEST_KERNELS, NULL);
    run_threads(contend);
    free(kernels_text);
    assert_true(contested_launches > 0);
    for (size_t i = 0; i < LENGTH_OF(contested); i++) {
        cudrv_context survivor = {contested[i].context};
        assert_context_works(survivor);
        assert_ok(cudrv_context_destroy(survivor, &test_error));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_one_kernel_and_lose_no_launch),
        cmocka_unit_test(each_thread_gets_its_own_results),
        cmocka_unit_test(exactly_one_destroy_succeeds),
        cmocka_unit_test(destroying_races_with_every_use),
    };
    return RUN_TESTS(tests, argc, argv);
}
