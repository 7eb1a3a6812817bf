/* Waits with a timeout. The driver has none, so they look again and again, ever more rarely. */
#pragma once

#include "driver/table.h"

typedef struct {
    uint64_t timeout_ns;
    uint64_t started, woken; /* on os_now_ns's clock */
} patience;

patience patience_for(uint64_t timeout_ns);

/* Sleeps until the next look is due. Returns false, at once, when the time is up. */
bool patience_pause(patience *self);

/* Gives CUDA_ERROR_NOT_READY when the time is up. The event was made with
 * CU_EVENT_BLOCKING_SYNC: whether other waits spin is up to the primary context's flags, which
 * belong to the host program. */
CUresult wait_for_event(const driver_table *driver, CUevent event, patience *limit);

/* Makes such an event, without timing, and records it. After a failure there is none. */
CUresult mark_stream(const driver_table *driver, CUstream stream, CUevent *out);

/* Waits for a mark as for any event, and destroys it. */
CUresult wait_out_mark(const driver_table *driver, CUevent mark, uint64_t timeout_ns);
