/* A cooperative grid's blocks wait for each other, so each needs a thread. The helpers will not
 * do: there are too few, and two such grids could each get half of what they need. */
#include "cpu/device/workers.h"
#include "cpu/ir/ir.h"

#include <stdlib.h>

typedef struct {
    worker_pool *pool;
    const grid_task *task;
    os_mutex starting; /* held until every thread is there, since no block may start before */
} crew;

typedef struct {
    crew *team;
    uint32_t block;
    block_runner *engine;
    os_thread thread;
} crew_member;

static void run_own_block(void *argument) {
    const crew_member *self = argument;
    const grid_task *task = self->team->task;
    os_mutex_lock(&self->team->starting);
    os_mutex_unlock(&self->team->starting);
    worker_pool_run_range(self->team->pool, task, self->engine,
                          self->block % task->launch.worker_count, self->block, 1);
}

static bool start_member(crew *team, uint32_t block, crew_member *out) {
    *out = (crew_member){team, block,
                         .engine = block_runner_create(block % team->task->launch.worker_count)};
    if (out->engine && os_thread_start(&out->thread, run_own_block, out)) return true;
    block_runner_destroy(out->engine);
    return false;
}

static void report_shortage(const crew *team, uint32_t blocks) {
    char words[512];
    text_buffer report = text_over(words, sizeof words);
    text_add(&report,
             "the host cannot start a thread for each of a cooperative launch's %u blocks; check "
             "the limits on memory and on threads, such as a container's pids limit",
             blocks);
    team->pool->on_fault(team->pool->owner, OUTCOME_OUT_OF_MEMORY, words);
}

void worker_pool_run_together(worker_pool *pool, const grid_task *task, block_runner *own) {
    uint32_t blocks = (uint32_t)blocks_in(task->launch.grid), started = 1;
    crew team = {.pool = pool, .task = task};
    crew_member *members = malloc(blocks * sizeof *members);
    os_mutex_init(&team.starting);
    os_mutex_lock(&team.starting);
    while (members && started < blocks && start_member(&team, started, &members[started]))
        started++;
    if (started < blocks) report_shortage(&team, blocks);
    os_mutex_unlock(&team.starting);

    worker_pool_run_range(pool, task, own, 0, 0, 1);
    for (uint32_t block = 1; block < started; block++) {
        os_thread_join(&members[block].thread);
        block_runner_destroy(members[block].engine);
    }
    os_mutex_destroy(&team.starting);
    free(members);
}

static bool asks_for_barrier(const ir_program *program) {
    for (uint32_t i = 0; i < program->blocks.count; i++)
        for (const ir_op *op = program->blocks.items[i].first; op; op = op->next)
            if (op->code == OP_QUERY && op->mode == QUERY_GRID_WORKSPACE) return true;
    return false;
}

void explain_missing_cooperation(const grid_task *task, text_buffer *report) {
    if (task->host || task->launch.grid_workspace || !asks_for_barrier(task->launch.program))
        return;
    text_add(report, "; the launch is not cooperative, and grid.sync() traps unless it is");
}
