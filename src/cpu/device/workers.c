#include "cpu/device/workers.h"

#include "base/numbers.h"

#include <stdlib.h>

/* A claim takes this fraction of one worker's share of the remaining blocks. Claims are few,
 * and yet the last ones are small enough for the workers to end together. */
enum { CLAIMS_PER_SHARE = 4 };

struct helper {
    worker_pool *pool;
    block_runner *engine;
    os_thread thread;
};

typedef struct {
    chain_link link;
    const kernel_launch *launch;
    uint64_t block_count;
    _Atomic uint64_t next_block;
    uint32_t helping;
    wakeup helpers_left;
} job;

static uint64_t blocks_in(const uint32_t grid[3]) {
    return (uint64_t)grid[0] * grid[1] * grid[2];
}

/* Blocks go out in rising order, so the earliest unfinished one is always running, and a block
 * may wait for those before it. Returns how many were claimed. */
static uint64_t claim_blocks(job *work, uint64_t *first) {
    uint64_t claims = (uint64_t)work->launch->worker_count * CLAIMS_PER_SHARE;
    uint64_t count;
    *first = atomic_load(&work->next_block);
    do {
        uint64_t left = work->block_count - *first;
        if (left == 0) return 0;
        count = work->launch->worker_count == 1 ? left : MAX(left / claims, 1);
    } while (!atomic_compare_exchange_weak(&work->next_block, first, *first + count));
    return count;
}

static void run_blocks(worker_pool *pool, job *work, block_runner *engine) {
    char words[sizeof(cudrv_error)];
    text_buffer report = text_over(words, sizeof words);
    kernel_outcome outcome = OUTCOME_DONE;
    uint64_t first, count;
    while (outcome == OUTCOME_DONE && (count = claim_blocks(work, &first)))
        outcome = block_runner_run(engine, work->launch, first, count, &report);
    if (outcome == OUTCOME_DONE) return;
    atomic_store(&work->next_block, work->block_count);
    if (outcome != OUTCOME_STOPPED) pool->on_fault(pool->owner, outcome, words);
}

/* Of the jobs with blocks left, the one with the fewest helpers. */
static job *neediest_job(const worker_pool *pool) {
    job *neediest = NULL;
    CHAIN_EACH(job, work, pool->jobs) {
        bool open = atomic_load(&work->next_block) < work->block_count;
        if (open && (!neediest || work->helping < neediest->helping)) neediest = work;
    }
    return neediest;
}

static void help_with(helper *self, job *work) {
    worker_pool *pool = self->pool;
    /* Each helper wakes two more, so a launch that is over quickly disturbs few of them. */
    wakeup_call(&pool->work_offered);
    wakeup_call(&pool->work_offered);
    work->helping++;
    os_mutex_unlock(&pool->lock);
    run_blocks(pool, work, self->engine);
    os_mutex_lock(&pool->lock);
    if (--work->helping == 0) wakeup_call(&work->helpers_left);
}

static void run_helper(void *argument) {
    helper *self = argument;
    worker_pool *pool = self->pool;
    os_mutex_lock(&pool->lock);
    while (!pool->closing) {
        job *work = neediest_job(pool);
        if (work)
            help_with(self, work);
        else
            wakeup_wait(&pool->work_offered, &pool->lock);
    }
    wakeup_call(&pool->work_offered); /* passes the word on */
    os_mutex_unlock(&pool->lock);
}

static bool start_helper(worker_pool *pool) {
    if (!pool->helpers) pool->helpers = calloc(pool->worker_count - 1, sizeof *pool->helpers);
    if (!pool->helpers) return false;
    helper *next = &pool->helpers[pool->started];
    next->pool = pool;
    next->engine = block_runner_create(pool->started + 1);
    if (!next->engine) return false;
    if (os_thread_start(&next->thread, run_helper, next)) return true;
    block_runner_destroy(next->engine);
    return false;
}

/* With the lock held. A helper that cannot start is done without, until the next launch. */
static void start_helpers_for(worker_pool *pool, uint64_t block_count) {
    uint64_t wanted = MIN(block_count, pool->worker_count) - 1;
    while (pool->started < wanted && start_helper(pool)) pool->started++;
}

void worker_pool_run(worker_pool *pool, const kernel_launch *launch, block_runner *own) {
    job work = {.launch = launch, .block_count = blocks_in(launch->grid)};
    if (work.block_count == 1 || pool->worker_count == 1) {
        run_blocks(pool, &work, own);
        return;
    }
    wakeup_init(&work.helpers_left);
    os_mutex_lock(&pool->lock);
    start_helpers_for(pool, work.block_count);
    chain_append(&pool->jobs, &work.link);
    wakeup_call(&pool->work_offered);
    os_mutex_unlock(&pool->lock);

    run_blocks(pool, &work, own);

    os_mutex_lock(&pool->lock);
    chain_remove(&pool->jobs, &work.link);
    while (work.helping > 0) wakeup_wait(&work.helpers_left, &pool->lock);
    os_mutex_unlock(&pool->lock);
    wakeup_destroy(&work.helpers_left);
}

void worker_pool_init(worker_pool *pool, uint32_t worker_count, fault_handler *on_fault,
                      void *owner) {
    pool->worker_count = worker_count;
    pool->on_fault = on_fault;
    pool->owner = owner;
    os_mutex_init(&pool->lock);
    wakeup_init(&pool->work_offered);
}

void worker_pool_destroy(worker_pool *pool) {
    os_mutex_lock(&pool->lock);
    pool->closing = true;
    wakeup_call(&pool->work_offered);
    os_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->started; i++) {
        os_thread_join(&pool->helpers[i].thread);
        block_runner_destroy(pool->helpers[i].engine);
    }
    free(pool->helpers);
    wakeup_destroy(&pool->work_offered);
    os_mutex_destroy(&pool->lock);
}
