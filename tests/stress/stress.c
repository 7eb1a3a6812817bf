/* usage: test_stress [SECONDS]
 *
 * 64 threads make, use and destroy the same handles at random, on the CPU device and on the
 * stand-in at once. With a time, it goes on for that long, and checks that the process does not
 * grow. */
#include "world.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { THREADS = 64, ACTIONS_IN_ROUND = UNDER_QEMU ? 50 : 500, SHORT_RUN_ROUNDS = 2 };

static actor actors[THREADS];
static long soak_seconds;

/* ---- A round ------------------------------------------------------------ */

static void *act(void *argument) {
    actor *self = argument;
    uint32_t total_weight = 0;
    for (const action *each = actions; each->weight; each++) total_weight += each->weight;
    for (int i = 0; i < ACTIONS_IN_ROUND && surprises == 0; i++) {
        const action *chosen = actions;
        for (uint32_t rest = below(self, total_weight); rest >= chosen->weight; chosen++)
            rest -= chosen->weight;
        self->realm = &realms[below(self, REALMS)];
        chosen->run(self);
    }
    return NULL;
}

static void empty_realm(realm *emptied) {
    actor sweeper = {.realm = emptied};
    for (handle_kind kind = 0; kind < KINDS; kind++)
        for (int i = 0; i < SLOTS; i++) destroy(&sweeper, kind, emptied->slots[kind][i]);
}

static void assert_holds_nothing(cudrv_context context) {
    cudrv_counters left;
    assert_ok(cudrv_context_sync(context, &test_error));
    assert_ok(cudrv_context_trim(context, &test_error));
    assert_ok(cudrv_context_counters(context, &left, &test_error));
    cudrv_counters nothing = {
        .contexts = 1, .launches = left.launches, .graph_launches = left.graph_launches};
    assert_memory_equal(&left, &nothing, sizeof left);
}

static void run_round(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, act, &actors[i]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < REALMS; i++) empty_realm(&realms[i]);
    for (int i = 0; i < THREADS; i++) destroy_foreign_stream(&actors[i]);
    assert_int_equal(surprises, 0);
    for (int i = 0; i < REALMS; i++) assert_holds_nothing((cudrv_context){realms[i].context});
}

static void open_world(void) {
    uint64_t seed = (uint64_t)time(NULL);
    for (int i = 0; i < THREADS; i++) actors[i].random = seed * THREADS + i;
    for (int i = 0; i < REALMS; i++) {
        cudrv_context made;
        assert_ok(cudrv_context_create(realm_device(&realms[i]), 0, &made, &test_error));
        realms[i].context = made.id;
    }
}

/* A run in which the calls had only been refused would show nothing. */
static void close_world(void) {
    for (int i = 0; i < REALMS; i++) {
        cudrv_context context = {realms[i].context};
        cudrv_counters done;
        assert_ok(cudrv_context_counters(context, &done, &test_error));
        assert_ok(cudrv_context_destroy(context, &test_error));
        if (i >= PASSING_CPU) continue;
        print_message("device %d: %llu launches and %llu of graphs in its lasting context\n",
                      realm_device(&realms[i]), (unsigned long long)done.launches,
                      (unsigned long long)done.graph_launches);
        assert_true(done.launches > 0 && done.graph_launches > 0);
    }
}

TEST(threads_share_everything) {
    open_world();
    for (int i = 0; i < SHORT_RUN_ROUNDS; i++) run_round();
    close_world();
}

/* ---- The soak ----------------------------------------------------------- */

/* The most that was seen between rounds. Memory is in KiB. */
typedef struct {
    long rounds, heap, resident, threads;
} footprint;

static void raise_to(long *most, long value) {
    if (value > *most) *most = value;
}

static void measure(footprint *most) {
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, "VmRSS:", 6) == 0) raise_to(&most->resident, strtol(line + 6, NULL, 10));
        if (strncmp(line, "Threads:", 8) == 0) raise_to(&most->threads, strtol(line + 8, NULL, 10));
    }
    if (status) fclose(status);
#ifdef __GLIBC__
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
    raise_to(&most->heap, (long)((heap.uordblks + heap.hblkhd) / 1024));
#endif
#endif
}

static footprint run_until(time_t end) {
    footprint most = {0};
    do {
        run_round();
        most.rounds++;
        measure(&most);
    } while (time(NULL) < end);
    print_message("%ld actions: heap %ld KiB, resident %ld KiB, %ld threads\n",
                  most.rounds * THREADS * ACTIONS_IN_ROUND, most.heap, most.resident, most.threads);
    fflush(stdout);
    return most;
}

/* Caches fill in the first fifth of the time, so the last is held against the second. */
TEST(memory_and_threads_stay_flat) {
    enum { FIFTHS = 5 };
    skip_without_file("/proc/self/status");
    open_world();
    footprint fifths[FIFTHS];
    time_t start = time(NULL);
    for (int i = 0; i < FIFTHS; i++) fifths[i] = run_until(start + soak_seconds * (i + 1) / FIFTHS);
    close_world();
    const footprint *early = &fifths[1], *late = &fifths[FIFTHS - 1];
    assert_in_range(late->heap, 0, early->heap * 5 / 4);
    assert_in_range(late->resident, 1, early->resident * 5 / 4);
    assert_in_range(late->threads, 1, early->threads * 5 / 4);
}

int main(int argc, char **argv) {
    const struct CMUnitTest short_run[] = {cmocka_unit_test(threads_share_everything)};
    const struct CMUnitTest soak[] = {cmocka_unit_test(memory_and_threads_stay_flat)};
    set_variable("CUDRV_DRIVER_PATH", STAND_IN);
    set_variable("CUDRV_CPU_THREADS", "3");
    if (argc == 1) return RUN_TESTS(short_run, 1, argv);
    char *end;
    soak_seconds = strtol(argv[1], &end, 10);
    if (argc == 2 && soak_seconds > 0 && *end == '\0') return RUN_TESTS(soak, 1, argv);
    print_error("usage: %s [SECONDS]\n", argv[0]);
    return EXIT_FAILURE;
}
