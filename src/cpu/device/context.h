/* A context, and how a call finds the one that it works in. */
#pragma once

#include "cpu/device/device.h"
#include "cpu/device/memory_map.h"
#include "cpu/device/scheduler.h"
#include "cpu/device/workers.h"

struct CUctx_st {
    atomic_bool active; /* false for a primary context that nobody retains */
    uint32_t fork_generation;
    _Atomic uint64_t time_limit_ms;

    /* The first fault is final: it stops what is running, and what is queued is dropped. */
    _Atomic CUresult fault;
    atomic_bool stop;

    os_mutex lock; /* for the next three, and the events' contents */
    char fault_report[sizeof(cudrv_error)];
    chain modules, events;

    memory_map memory;
    scheduler streams;
    worker_pool workers;
};

/* Sets up, and tears down, a context in zeroed storage that the caller owns. */
CUresult cpu_context_open(CUcontext context);
void cpu_context_close(CUcontext context);

/* Whether a context can be called at all: not released, and not a parent process's. */
CUresult cpu_context_check(CUcontext context);

/* The thread's current context. The second also fails with its fault, and so is for every call
 * but those that wait or release, which do their work first. */
CUresult cpu_current_context(CUcontext *out);
CUresult cpu_healthy_context(CUcontext *out);

static inline CUresult cpu_fault(CUcontext context) {
    return atomic_load(&context->fault);
}

/* Does nothing if the context has a fault already. */
void cpu_raise_fault(CUcontext context, CUresult fault, const char *report);

/* Checks a stream's handle against the context, and turns 0 into the legacy stream. */
CUresult cpu_resolve_stream(CUcontext context, CUstream *stream);

/* What a query of a stream or an event gives: the fault, or else whether the work is done. */
CUresult cpu_poll(CUcontext context, milestone point);
