/* A context's streams: their queues, their threads, and the order between them.
 *
 * Each operation takes the next of the context's serial numbers. A stream has reached a number
 * when no earlier operation is left in it, or in a stream that it follows: the legacy stream
 * and the blocking streams follow each other. Starting an operation, querying and waiting, for
 * streams and events alike, all ask that one question. */
#pragma once

#include "cpu/device/chain.h"
#include "cpu/device/wakeup.h"
#include "cpu/engine/engine.h"
#include "driver/cuda_abi.h"

/* A stream that holds this many operations makes the next one wait. */
enum { STREAM_CAPACITY = 1024 };

typedef struct operation operation;
struct operation {
    chain_link link;
    uint64_t serial;
    /* Called once, on the stream's thread, after a fault too. */
    void (*run)(operation *self, block_runner *engine);
};

typedef enum { STREAM_LEGACY, STREAM_BLOCKING, STREAM_NON_BLOCKING } stream_kind;

typedef struct scheduler scheduler;

struct CUstream_st {
    chain_link link;
    scheduler *owner;
    stream_kind kind;
    atomic_bool retired;
    chain queue; /* an operation stays in it until it has finished */
    uint32_t length;
    uint64_t wanted_before; /* operations from this serial on are held back */
    wakeup has_work;
    block_runner *engine; /* NULL until the thread is started */
    os_thread thread;
};

struct scheduler {
    os_mutex lock;
    struct CUstream_st legacy;
    chain streams;
    chain waiters;
    uint64_t next_serial;
    bool lazy; /* holds work back until something waits for it or polls it */
    bool closing;
};

/* The scheduler must be zeroed. Destroying it runs what is still queued. */
void scheduler_init(scheduler *self, bool lazy);
void scheduler_destroy(scheduler *self);

/* NULL when out of memory. A retired stream finishes its work, and is kept with its thread for
 * a later open. So an event can always refer to the stream that it was recorded on. */
CUstream scheduler_open_stream(scheduler *self, stream_kind kind);
void scheduler_retire_stream(CUstream stream);

/* Queues an operation from malloc, and frees it once it has run. Returns false, having done
 * neither, if the stream's thread cannot be started. */
bool scheduler_submit(CUstream stream, operation *work);

/* Between these two the calling thread stands in the stream as one of its operations, with
 * everything before it finished. */
void scheduler_begin_turn(CUstream stream, operation *turn);
void scheduler_end_turn(CUstream stream);

/* The work that a stream had been given at some moment. */
typedef struct {
    CUstream stream;
    uint64_t serial;
} milestone;

milestone scheduler_milestone(CUstream stream);
bool scheduler_poll(milestone point);
void scheduler_wait(milestone point);
