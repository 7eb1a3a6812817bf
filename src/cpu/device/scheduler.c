#include "cpu/device/scheduler.h"

#include <stdlib.h>

/* Each waiter has a wakeup of its own, so that it sleeps through the work it doesn't need. */
typedef struct {
    chain_link link;
    milestone point;
    wakeup arrived;
} waiter;

/* ---- Order; the lock is held -------------------------------------------- */

static operation *first_operation(CUstream stream) {
    return (operation *)stream->queue.first;
}

static bool has_work_before(CUstream stream, uint64_t serial) {
    return first_operation(stream) && first_operation(stream)->serial < serial;
}

/* Lets the stream run its work before `serial`, and says whether it has any. */
static bool ask_for_work_before(CUstream stream, uint64_t serial) {
    if (!has_work_before(stream, serial)) return false;
    if (stream->wanted_before < serial) {
        stream->wanted_before = serial;
        wakeup_call(&stream->has_work);
    }
    return true;
}

/* Asking is what sets a lazy stream going. */
static bool is_reached(milestone point) {
    scheduler *owner = point.stream->owner;
    bool busy = ask_for_work_before(point.stream, point.serial);
    if (point.stream->kind == STREAM_BLOCKING) {
        busy |= ask_for_work_before(&owner->legacy, point.serial);
    } else if (point.stream->kind == STREAM_LEGACY) {
        CHAIN_EACH(struct CUstream_st, other, owner->streams) {
            if (other->kind == STREAM_BLOCKING) busy |= ask_for_work_before(other, point.serial);
        }
    }
    return !busy;
}

static void wait_until_reached(milestone point) {
    if (is_reached(point)) return;
    scheduler *owner = point.stream->owner;
    waiter self = {.point = point};
    wakeup_init(&self.arrived);
    chain_append(&owner->waiters, &self.link);
    wakeup_wait(&self.arrived, &owner->lock);
    chain_remove(&owner->waiters, &self.link);
    wakeup_destroy(&self.arrived);
}

static void append_operation(CUstream stream, operation *work) {
    work->serial = stream->owner->next_serial++;
    chain_append(&stream->queue, &work->link);
    stream->length++;
}

static void finish_first_operation(CUstream stream) {
    chain_take(&stream->queue);
    stream->length--;
    CHAIN_EACH(waiter, other, stream->owner->waiters) {
        if (is_reached(other->point)) wakeup_call(&other->arrived);
    }
}

/* ---- A stream's thread -------------------------------------------------- */

/* The next operation, unless it is held back or is another thread's turn. */
static operation *runnable_operation(CUstream stream) {
    if (!has_work_before(stream, stream->wanted_before)) return NULL;
    return first_operation(stream)->run ? first_operation(stream) : NULL;
}

static void run_stream(void *argument) {
    CUstream stream = argument;
    scheduler *owner = stream->owner;
    os_mutex_lock(&owner->lock);
    while (stream->length > 0 || !owner->closing) {
        operation *work = runnable_operation(stream);
        if (!work) {
            wakeup_wait(&stream->has_work, &owner->lock);
            continue;
        }
        wait_until_reached((milestone){stream, work->serial});
        os_mutex_unlock(&owner->lock);
        work->run(work, stream->engine);
        os_mutex_lock(&owner->lock);
        finish_first_operation(stream);
        free(work);
    }
    os_mutex_unlock(&owner->lock);
}

static bool ensure_thread(CUstream stream) {
    if (stream->engine) return true;
    stream->engine = block_runner_create(0);
    if (!stream->engine) return false;
    if (os_thread_start(&stream->thread, run_stream, stream)) return true;
    block_runner_destroy(stream->engine);
    stream->engine = NULL;
    return false;
}

/* ---- Queueing and waiting ----------------------------------------------- */

bool scheduler_submit(CUstream stream, operation *work) {
    os_mutex_lock(&stream->owner->lock);
    bool has_thread = ensure_thread(stream);
    if (has_thread) {
        while (stream->length >= STREAM_CAPACITY)
            wait_until_reached((milestone){stream, first_operation(stream)->serial + 1});
        append_operation(stream, work);
        if (runnable_operation(stream) == work) wakeup_call(&stream->has_work);
    }
    os_mutex_unlock(&stream->owner->lock);
    return has_thread;
}

void scheduler_begin_turn(CUstream stream, operation *turn) {
    turn->run = NULL;
    os_mutex_lock(&stream->owner->lock);
    append_operation(stream, turn);
    wait_until_reached((milestone){stream, turn->serial});
    os_mutex_unlock(&stream->owner->lock);
}

void scheduler_end_turn(CUstream stream) {
    os_mutex_lock(&stream->owner->lock);
    finish_first_operation(stream);
    if (runnable_operation(stream)) wakeup_call(&stream->has_work);
    os_mutex_unlock(&stream->owner->lock);
}

milestone scheduler_milestone(CUstream stream) {
    os_mutex_lock(&stream->owner->lock);
    milestone point = {stream, stream->owner->next_serial};
    os_mutex_unlock(&stream->owner->lock);
    return point;
}

bool scheduler_poll(milestone point) {
    os_mutex_lock(&point.stream->owner->lock);
    bool reached = is_reached(point);
    os_mutex_unlock(&point.stream->owner->lock);
    return reached;
}

void scheduler_wait(milestone point) {
    os_mutex_lock(&point.stream->owner->lock);
    wait_until_reached(point);
    os_mutex_unlock(&point.stream->owner->lock);
}

/* ---- Lifetimes ---------------------------------------------------------- */

static void add_stream(scheduler *self, CUstream stream, stream_kind kind) {
    stream->owner = self;
    stream->kind = kind;
    stream->wanted_before = self->lazy ? 0 : UINT64_MAX;
    wakeup_init(&stream->has_work);
    chain_append(&self->streams, &stream->link);
}

static CUstream reuse_stream(scheduler *self, stream_kind kind) {
    CHAIN_EACH(struct CUstream_st, stream, self->streams) {
        if (stream->kind == kind && stream->length == 0 && atomic_load(&stream->retired)) {
            atomic_store(&stream->retired, false);
            return stream;
        }
    }
    return NULL;
}

CUstream scheduler_open_stream(scheduler *self, stream_kind kind) {
    os_mutex_lock(&self->lock);
    CUstream stream = reuse_stream(self, kind);
    if (!stream) {
        stream = calloc(1, sizeof *stream);
        if (stream) add_stream(self, stream, kind);
    }
    os_mutex_unlock(&self->lock);
    return stream;
}

void scheduler_retire_stream(CUstream stream) {
    os_mutex_lock(&stream->owner->lock);
    atomic_store(&stream->retired, true);
    ask_for_work_before(stream, stream->owner->next_serial);
    os_mutex_unlock(&stream->owner->lock);
}

void scheduler_init(scheduler *self, bool lazy) {
    os_mutex_init(&self->lock);
    self->next_serial = 1;
    self->lazy = lazy;
    add_stream(self, &self->legacy, STREAM_LEGACY);
}

static void end_threads(scheduler *self) {
    os_mutex_lock(&self->lock);
    self->closing = true;
    CHAIN_EACH(struct CUstream_st, stream, self->streams) {
        stream->wanted_before = UINT64_MAX;
        wakeup_call(&stream->has_work);
    }
    os_mutex_unlock(&self->lock);
    CHAIN_EACH(struct CUstream_st, stream, self->streams) {
        if (!stream->engine) continue;
        os_thread_join(&stream->thread);
        block_runner_destroy(stream->engine);
    }
}

void scheduler_destroy(scheduler *self) {
    end_threads(self);
    CUstream stream;
    while ((stream = chain_take(&self->streams))) {
        wakeup_destroy(&stream->has_work);
        if (stream != &self->legacy) free(stream);
    }
    os_mutex_destroy(&self->lock);
}
