#include "api/collector.h"

#include "api/context.h"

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

static bool has_garbage(context *self) {
    return self->garbage.disposed < self->garbage.retired;
}

/* With `disposing` held. The context's lock is not, as a driver may stall in a free. */
static void dispose_through(context *self, uint64_t count) {
    collector *garbage = &self->garbage;
    for (; garbage->disposed < count; garbage->disposed++) {
        os_mutex_lock(&self->lock);
        object *oldest = garbage->first;
        garbage->first = oldest->next;
        os_mutex_unlock(&self->lock);
        garbage->weight -= oldest->weight;
        oldest->methods->dispose(oldest);
    }
}

void collect_through(context *self, uint64_t count) {
    if (self->garbage.disposed >= count) return;
    os_mutex_lock(&self->garbage.disposing);
    dispose_through(self, count);
    os_mutex_unlock(&self->garbage.disposing);
}

/* No fence is used here: cuMemFree may wait for a busy device, and a destroy must not. */
void collect_if_idle(context *self) {
    if (!has_garbage(self) || context_enter(self, NULL) != CUDRV_OK) return;
    uint64_t count = self->garbage.retired;
    if (self->device.driver->cuStreamQuery(self->stream) == CUDA_SUCCESS)
        collect_through(self, count);
    context_leave(self);
}

/* Makes progress on a stream that is never idle. */
static void advance_fence(context *self) {
    const driver_table *driver = self->device.driver;
    collector *garbage = &self->garbage;
    os_mutex_lock(&garbage->disposing);
    if (garbage->fenced > garbage->disposed && driver->cuEventQuery(garbage->fence) == CUDA_SUCCESS)
        dispose_through(self, garbage->fenced);
    uint64_t count = garbage->retired;
    if (garbage->fenced <= garbage->disposed && count > garbage->disposed &&
        driver->cuEventRecord(garbage->fence, self->stream) == CUDA_SUCCESS)
        garbage->fenced = count;
    os_mutex_unlock(&garbage->disposing);
}

/* A host that outruns its device must not take all its memory. The CPU's is the whole machine's,
 * and the system would kill the process before an allocation failed. */
static bool must_hold_back(context *self, uint64_t size) {
    const driver_table *driver = self->device.driver;
    size_t available, total;
    return self->garbage.weight > self->limits.memory / BACKLOG_SHARE && driver->cuMemGetInfo &&
           driver->cuMemGetInfo(&available, &total) == CUDA_SUCCESS && available < total / 2 + size;
}

CUresult collect_before_allocating(context *self, uint64_t size) {
    collect_if_idle(self);
    if (has_garbage(self)) advance_fence(self);
    return must_hold_back(self, size) ? context_wait(self) : CUDA_SUCCESS;
}

CUresult collect_everything(context *self) {
    uint32_t cursor = 0;
    for (object *found; (found = handle_acquire_next(HANDLE_CONTEXT, &cursor));) {
        context *other = found->context;
        if (context_is_inherited(other)) {
            handle_release(found->slot);
            continue;
        }
        if (other->device.ordinal == self->device.ordinal) collect_if_idle(other);
        object_release(found);
    }
    return has_garbage(self) ? context_wait(self) : CUDA_SUCCESS;
}
