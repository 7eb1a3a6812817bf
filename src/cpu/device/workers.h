/* Shares a launch's blocks between the thread that runs it and a context's helper threads. */
#pragma once

#include "cpu/device/chain.h"
#include "cpu/device/wakeup.h"
#include "cpu/engine/engine.h"

typedef struct helper helper;

/* Hears of a block that failed. It must set the launch's `stop`. */
typedef void fault_handler(void *owner, kernel_outcome outcome, const char *report);

typedef struct {
    uint32_t worker_count; /* the helpers and one more */
    fault_handler *on_fault;
    void *owner;

    os_mutex lock;
    wakeup work_offered;
    chain jobs;
    helper *helpers;
    uint32_t started;
    bool closing;
} worker_pool;

/* The pool must be zeroed. */
void worker_pool_init(worker_pool *pool, uint32_t worker_count, fault_handler *on_fault,
                      void *owner);
/* No launch may be running. */
void worker_pool_destroy(worker_pool *pool);

/* Returns once every block has run, or the launch has stopped. `own` is worker 0. Starts as many
 * helpers as the grid can keep busy and the system allows. */
void worker_pool_run(worker_pool *pool, const kernel_launch *launch, block_runner *own);
