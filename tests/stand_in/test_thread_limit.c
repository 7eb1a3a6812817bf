/* A process that may start only so many threads, as in a container with a pids limit. The linker
 * sends the library's calls here. */
#include "support/support.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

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

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_runs_on_the_threads_that_it_can_get),
        cmocka_unit_test(with_no_thread_at_all_the_message_names_the_limit),
    };
    set_variable("CUDRV_CPU_THREADS", "8");
    set_variable("CUDRV_TEST_DEVICE", NULL);
    return RUN_TESTS(tests, argc, argv);
}
