/* A process that may start only so many threads, as in a container with a pids limit. The linker
 * sends the library's calls here. */
#include "support/support.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int threads_left;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *),
                          void *with);
int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *),
                          void *with);
int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *),
                          void *with) {
    if (threads_left == 0) return EAGAIN;
    threads_left--;
    return __real_pthread_create(id, how, run, with);
}
/* NOLINTEND(bugprone-reserved-identifier) */

TEST(a_launch_runs_on_the_threads_that_it_can_get) {
    for (int allowed = 1; allowed <= 3; allowed++) {
        threads_left = allowed;
        cudrv_context context = open_context();
        assert_context_works(context);
        assert_context_works(context);
        assert_int_equal(threads_left, 0);
        assert_ok(cudrv_context_destroy(context, &test_error));
    }
}

TEST(with_no_thread_at_all_the_message_names_the_limit) {
    threads_left = 0;
    cudrv_launch_config config = cudrv_launch_1d(64, 1);
    cudrv_kernel kernel = test_kernel(shared_context(), "nothing");
    assert_fails(cudrv_launch(kernel, &config, NULL, 0, &test_error), CUDRV_ERR_OUT_OF_MEMORY,
                 "one thread", "pids limit", "\"nothing\"");
    threads_left = 1;
    assert_context_works(shared_context());
}

enum { CROWD = 1000 };

static atomic_bool released;
static atomic_int finished;

static int32_t wait_for_release(const cudrv_host_launch *shape, uint64_t first, uint64_t count,
                                void *user) {
    (void)shape, (void)first, (void)count, (void)user;
    while (!released) usleep(10000);
    finished++;
    return 0;
}

/* Returns how many threads are started while each of a crowd of streams has a kernel to run. */
static int threads_for_a_crowd(bool in_a_chain) {
    threads_left = 2 * CROWD;
    released = false;
    finished = 0;
    cudrv_context context = open_context();
    cudrv_module module = load_ptx_file(context, TEST_KERNELS);
    assert_ok(cudrv_module_set_host_kernel(module, "nothing", wait_for_release, NULL, &test_error));
    cudrv_event previous;
    assert_ok(cudrv_event_create(context, 0, &previous, &test_error));
    for (int i = 0; i < CROWD; i++) {
        cudrv_launch_config config = cudrv_launch_1d(1, 1);
        assert_ok(cudrv_stream_create(context, 0, 0, &config.stream, &test_error));
        if (in_a_chain) assert_ok(cudrv_stream_wait_event(config.stream, previous, &test_error));
        launch(find_kernel(module, "nothing"), config, NULL, 0);
        assert_ok(cudrv_event_record(previous, config.stream, &test_error));
    }
    int started = 2 * CROWD - threads_left;
    released = true;
    assert_ok(cudrv_context_sync(context, &test_error));
    assert_int_equal(finished, CROWD);
    assert_ok(cudrv_context_destroy(context, &test_error));
    return started;
}

TEST(streams_that_wait_for_an_event_take_no_thread) {
    assert_int_equal(threads_for_a_crowd(true), 1);
}

TEST(busy_streams_share_128_threads) {
    assert_int_equal(threads_for_a_crowd(false), 128);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_runs_on_the_threads_that_it_can_get),
        cmocka_unit_test(with_no_thread_at_all_the_message_names_the_limit),
        cmocka_unit_test(streams_that_wait_for_an_event_take_no_thread),
        cmocka_unit_test(busy_streams_share_128_threads),
    };
    set_variable("CUDRV_CPU_THREADS", "8");
    set_variable("CUDRV_TEST_DEVICE", NULL);
    return RUN_TESTS(tests, argc, argv);
}
