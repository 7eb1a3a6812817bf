#include "api/collector.h"

#include "api/stream.h"

/* Less than this share of the device's memory is not worth a wait, unless an allocation fails. */
enum { BACKLOG_SHARE = 8 };

void collector_retire(object *self) {
    context *owner = self->context;
    collector *garbage = &owner->garbage;
    self->next = NULL;
    os_mutex_lock(&owner->lock);
    *(garbage->first ? &garbage->last->next : &garbage->first) = self;
    garbage->last = self;
    garbage->weight += self->weight;
    garbage->retired++;
    os_mutex_unlock(&owner->lock);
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
    return self->garbage.disposed < self->garbage.retired;
}

static bool has_anything_to_free(context *self) {
    return has_garbage(self) || self->streams.dead_count > 0;
}

/* The context's lock is not held in a free, as a driver may stall there. */
void collect_through(context *self, uint64_t count) {
    collector *garbage = &self->garbage;
    if (garbage->disposed >= count) return;
    os_mutex_lock(&garbage->disposing);
    for (; garbage->disposed < count; garbage->disposed++) {
        os_mutex_lock(&self->lock);
        object *oldest = garbage->first;
        garbage->first = oldest->next;
        os_mutex_unlock(&self->lock);
        garbage->weight -= oldest->weight;
        oldest->methods->dispose(oldest);
    }
    os_mutex_unlock(&garbage->disposing);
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
    if (has_anything_to_free(self)) collect_through(self, stream_list_progress(self, true));
    return must_hold_back(self, size) ? context_wait(self, CUDRV_FOREVER) : CUDA_SUCCESS;
}

CUresult collect_own(context *self) {
    return has_garbage(self) ? context_wait(self, CUDRV_FOREVER) : CUDA_SUCCESS;
}

static void collect_from_neighbour(context *other) {
    if (context_enter(other, NULL) != CUDRV_OK) return;
    collect_through(other, stream_list_progress(other, true));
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
