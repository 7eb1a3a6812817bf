#include "cpu/device/workers.h"

#include "base/numbers.h"

#include <stdlib.h>

/* A claim takes at most this fraction of one worker's share of the remaining blocks. Claims are
 * few, and yet the last ones are small enough for the workers to end together. */
enum { CLAIMS_PER_SHARE = 4 };

/* Claims also start small, and grow only while they are quick. A helper is then soon free for
 * another launch, and a host kernel, which cannot be stopped within a claim, is soon stopped. */
enum { QUICK_CLAIM_NS = 500000, SLOW_CLAIM_NS = 8000000, CLAIM_GROWTH = 8 };

struct helper {
    worker_pool *pool;
    uint32_t worker;
    block_runner *engine;
    os_thread thread;
};

typedef struct {
    chain_link link;
    const grid_task *task;
    uint64_t block_count;
    _Atomic uint64_t next_block;
    uint32_t helping;
    wakeup helpers_left;
} job;

/* One thread's part in a job. */
typedef struct {
    job *work;
    uint32_t worker;
    block_runner *engine;
    uint64_t largest_claim;
} shift;

/* ---- Claims ------------------------------------------------------------- */

bool worker_pool_run_range(worker_pool *pool, const grid_task *task, block_runner *engine,
                           uint32_t worker, uint64_t first, uint64_t count) {
    char words[sizeof(cudrv_error)];
    text_buffer report = text_over(words, sizeof words);
    kernel_outcome outcome =
        task->host ? host_call_run(task->host, &task->launch, worker, first, count, &report)
                   : block_runner_run(engine, &task->launch, first, count, &report);
    if (outcome == OUTCOME_TRAP) explain_missing_cooperation(task, &report);
    if (outcome != OUTCOME_DONE && outcome != OUTCOME_STOPPED)
        pool->on_fault(pool->owner, outcome, words);
    return outcome == OUTCOME_DONE;
}

/* Blocks go out in rising order, so the earliest unfinished one is always running, and a block
 * may wait for those before it. Returns how many were claimed. */
static uint64_t claim_blocks(job *work, uint64_t most, uint64_t *first) {
    uint64_t workers = work->task->launch.worker_count, count;
    *first = atomic_load(&work->next_block);
    do {
        uint64_t left = work->block_count - *first;
        if (left == 0) return 0;
        uint64_t share = workers == 1 ? left : MAX(left / (workers * CLAIMS_PER_SHARE), 1);
        count = MIN(share, most);
    } while (!atomic_compare_exchange_weak(&work->next_block, first, *first + count));
    return count;
}

/* Returns false once the job has nothing more to claim. */
static bool run_claim(worker_pool *pool, shift *self) {
    job *work = self->work;
    uint64_t first, count = claim_blocks(work, self->largest_claim, &first);
    if (count == 0) return false;
    bool is_paced = count == self->largest_claim && first + count < work->block_count;
    uint64_t start = is_paced ? os_now_ns() : 0;
    if (!worker_pool_run_range(pool, work->task, self->engine, self->worker, first, count)) {
        atomic_store(&work->next_block, work->block_count);
        return false;
    }
    if (!is_paced) return true;
    uint64_t took = os_now_ns() - start;
    if (took < QUICK_CLAIM_NS) self->largest_claim = MIN(count, UINT32_MAX) * CLAIM_GROWTH;
    if (took > SLOW_CLAIM_NS) self->largest_claim = MAX(count / 2, 1);
    return true;
}

/* ---- Helpers ------------------------------------------------------------ */

static bool is_needier(const job *work, const job *other) {
    if (work->task->priority != other->task->priority)
        return work->task->priority < other->task->priority;
    return work->helping < other->helping;
}

/* Of the jobs with blocks left, the most urgent, and of those the one with the fewest helpers. */
static job *neediest_job(const worker_pool *pool) {
    job *neediest = NULL;
    CHAIN_EACH(job, work, pool->jobs) {
        bool open = atomic_load(&work->next_block) < work->block_count;
        if (open && (!neediest || is_needier(work, neediest))) neediest = work;
    }
    return neediest;
}

/* Until the job ends, or a new one is offered that may need this helper more. */
static void help_with(helper *self, job *work) {
    worker_pool *pool = self->pool;
    /* Each helper wakes two more, so a launch that is over quickly disturbs few of them. */
    wakeup_call(&pool->work_offered);
    wakeup_call(&pool->work_offered);
    work->helping++;
    unsigned offered = atomic_load(&pool->jobs_offered);
    os_mutex_unlock(&pool->lock);
    shift part = {work, self->worker, self->engine, 1};
    while (run_claim(pool, &part) && atomic_load(&pool->jobs_offered) == offered) continue;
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
    next->worker = pool->started + 1;
    next->engine = block_runner_create(next->worker);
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

/* ---- Launches ----------------------------------------------------------- */

static void run_own_share(worker_pool *pool, job *work, block_runner *own) {
    shift part = {work, 0, own, 1};
    while (run_claim(pool, &part)) continue;
}

void worker_pool_run(worker_pool *pool, const grid_task *task, block_runner *own) {
    job work = {.task = task, .block_count = blocks_in(task->launch.grid)};
    if (work.block_count == 1 || pool->worker_count == 1) {
        run_own_share(pool, &work, own);
        return;
    }
    wakeup_init(&work.helpers_left);
    os_mutex_lock(&pool->lock);
    start_helpers_for(pool, work.block_count);
    chain_append(&pool->jobs, &work.link);
    atomic_fetch_add(&pool->jobs_offered, 1);
    wakeup_call(&pool->work_offered);
    os_mutex_unlock(&pool->lock);

    run_own_share(pool, &work, own);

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
