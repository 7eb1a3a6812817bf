#include "cpu/device/wakeup.h"

enum { WATCH_NS = 50000 };

void wakeup_init(wakeup *self) {
    os_condition_init(&self->condition);
    atomic_init(&self->calls, 0);
}

void wakeup_destroy(wakeup *self) {
    os_condition_destroy(&self->condition);
}

static unsigned calls_so_far(wakeup *self) {
    return atomic_load_explicit(&self->calls, memory_order_relaxed);
}

void wakeup_wait(wakeup *self, os_mutex *locked) {
    unsigned seen = calls_so_far(self);
    os_mutex_unlock(locked);
    for (uint64_t end = os_now_ns() + WATCH_NS; os_now_ns() < end; os_yield()) {
        /* The caller may still hold the lock, and to wait for that is to sleep after all. */
        if (calls_so_far(self) != seen && os_mutex_try_lock(locked)) return;
    }
    os_mutex_lock(locked);
    while (calls_so_far(self) == seen) os_condition_wait(&self->condition, locked);
}

void wakeup_call(wakeup *self) {
    atomic_fetch_add_explicit(&self->calls, 1, memory_order_relaxed);
    os_condition_signal(&self->condition);
}
