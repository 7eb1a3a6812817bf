#include "api/collector.h"

#include "api/stream.h"

/* Less than this share of the device's memory is not worth a wait, unless an allocation fails. */
enum { BACKLOG_SHARE = 8 };

void collector_init(collector *self) {
    os_mutex_init(&self->ordinary.disposing);
    os_mutex_init(&self->pooled.disposing);
}

void collector_destroy(collector *self) {
    os_mutex_destroy(&self->ordinary.disposing);
    os_mutex_destroy(&self->pooled.disposing);
}

static void retire(object *self, retired_queue *queue) {
    context *owner = self->context;
    self->next = NULL;
    os_mutex_lock(&owner->lock);
    *(queue->first ? &queue->last->next : &queue->first) = self;
    queue->last = self;
    queue->length++;
    owner->garbage.weight += self->weight;
    self->retired_as = ++owner->garbage.retired;
    os_mutex_unlock(&owner->lock);
}

void collector_retire(object *self) {
    retire(self, &self->context->garbage.ordinary);
}

void collector_retire_pooled(object *self) {
    retire(self, &self->context->garbage.pooled);
}

void collector_dispose_now(object *self) {
    context *owner = self->context;
    if (context_enter(owner, NULL) != CUDRV_OK) {
        collector_retire(self);
        return;
    }
    self->methods->dispose(self);
    context_leave(owner);
}

static bool has_garbage(context *self) {
    return self->garbage.ordinary.length > 0 || self->garbage.pooled.length > 0;
}

static bool has_anything_to_free(context *self) {
    return has_garbage(self) || stream_list_has_many_dead(&self->streams);
}

static object *take_oldest(context *self, retired_queue *queue, uint64_t count) {
    os_mutex_lock(&self->lock);
    object *oldest = queue->first && queue->first->retired_as <= count ? queue->first : NULL;
    if (oldest) queue->first = oldest->next;
    os_mutex_unlock(&self->lock);
    return oldest;
}

/* The context's lock is not held in a free, as a driver may stall there. */
static void drain(context *self, retired_queue *queue, uint64_t count) {
    if (count == 0 || queue->length == 0) return;
    os_mutex_lock(&queue->disposing);
    for (object *oldest; (oldest = take_oldest(self, queue, count)); queue->length--) {
        self->garbage.weight -= oldest->weight;
        oldest->methods->dispose(oldest);
    }
    os_mutex_unlock(&queue->disposing);
}

void collect_through(context *self, uint64_t count) {
    drain(self, &self->garbage.pooled, count);
    drain(self, &self->garbage.ordinary, count);
}

void collect_ready(context *self) {
    if (has_anything_to_free(self)) collect_through(self, stream_list_progress(self, true));
}

/* cuMemFree may wait for all of a busy device, which a destroy, or a wait for one stream, must
 * not do. */
void collect_if_idle(context *self) {
    if (!has_anything_to_free(self) || context_enter(self, NULL) != CUDRV_OK) return;
    collect_through(self, stream_list_progress(self, false));
    context_leave(self);
}

/* A host that outruns its device must not take all its memory. The CPU's is the whole machine's,
 * and the system would kill the process before an allocation failed. */
static bool must_hold_back(context *self, uint64_t size) {
    const driver_table *driver = self->device.driver;
    size_t available, total;
    return self->garbage.weight > self->limits.memory / BACKLOG_SHARE && driver->cuMemGetInfo &&
           driver->cuMemGetInfo(&available, &total) == CUDA_SUCCESS &&
           (available < size || available - size < total / 2);
}

CUresult collect_before_allocating(context *self, uint64_t size) {
    collect_ready(self);
    return must_hold_back(self, size) ? context_wait(self, CUDRV_FOREVER) : CUDA_SUCCESS;
}

CUresult collect_before_pooling(context *self, uint64_t size) {
    retired_queue *pooled = &self->garbage.pooled;
    if (pooled->length > 0) drain(self, pooled, stream_list_progress(self, true));
    return must_hold_back(self, size) ? collect_before_allocating(self, size) : CUDA_SUCCESS;
}

CUresult collect_own(context *self) {
    return has_garbage(self) ? context_wait(self, CUDRV_FOREVER) : CUDA_SUCCESS;
}

static void collect_from_neighbour(context *other) {
    if (context_enter(other, NULL) != CUDRV_OK) return;
    collect_ready(other);
    pool_trim(other);
    context_leave(other);
}

CUresult collect_everything(context *self) {
    uint32_t cursor = 0;
    for (context *other; (other = context_acquire_next(&cursor));) {
        if (other->device.ordinal == self->device.ordinal) collect_from_neighbour(other);
        object_release(&other->base);
    }
    bool frees_are_queued = atomic_exchange(&self->pool.has_queued_frees, false);
    CUresult result = frees_are_queued ? context_wait(self, CUDRV_FOREVER) : collect_own(self);
    return result == CUDA_SUCCESS ? pool_trim(self) : result;
}
