/* A condition variable whose waiters watch it for a moment before they sleep. Waking a
 * sleeping thread takes longer than a small launch does. */
#pragma once

#include "base/os.h"

#include <stdatomic.h>

typedef struct {
    os_condition condition;
    atomic_uint calls;
} wakeup;

void wakeup_init(wakeup *self);
void wakeup_destroy(wakeup *self);

/* Both need the lock that guards whatever is waited for. A call wakes at least one waiter. */
void wakeup_wait(wakeup *self, os_mutex *locked);
void wakeup_call(wakeup *self);
