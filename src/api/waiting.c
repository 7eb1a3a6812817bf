#include "api/waiting.h"

#include "base/numbers.h"
#include "base/os.h"

/* The shortest sleep is about this long, so until then a wait only yields. */
enum { SPIN_NS = 50000 };
/* A pause is this share of the time waited so far, which bounds how late a wait ends. */
enum { PAUSE_SHARE = 16, LONGEST_PAUSE_NS = 2000000 };

patience patience_for(uint64_t timeout_ns) {
    uint64_t now = os_now_ns();
    return (patience){timeout_ns, now, now};
}

bool patience_pause(patience *self) {
    uint64_t now = os_now_ns(), waited = now - self->started;
    if (waited >= self->timeout_ns) return false;
    if (waited < SPIN_NS) {
        os_yield();
    } else {
        /* A look at many events is slow, and must not keep a processor busy. */
        uint64_t share = MAX(MIN(waited / PAUSE_SHARE, LONGEST_PAUSE_NS), now - self->woken);
        os_sleep_ns(MIN(share, self->timeout_ns - waited));
    }
    self->woken = os_now_ns();
    return true;
}

CUresult wait_for_event(const driver_table *driver, CUevent event, patience *limit) {
    if (limit->timeout_ns == CUDRV_FOREVER) return driver->cuEventSynchronize(event);
    CUresult result;
    do {
        result = driver->cuEventQuery(event);
    } while (result == CUDA_ERROR_NOT_READY && patience_pause(limit));
    return result;
}

CUresult mark_stream(const driver_table *driver, CUstream stream, CUevent *out) {
    CUevent event;
    CUresult result =
        driver->cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS) return result;
    result = driver->cuEventRecord(event, stream);
    if (result == CUDA_SUCCESS)
        *out = event;
    else
        driver->cuEventDestroy(event);
    return result;
}

CUresult wait_out_mark(const driver_table *driver, CUevent mark, uint64_t timeout_ns) {
    patience limit = patience_for(timeout_ns);
    CUresult result = wait_for_event(driver, mark, &limit);
    driver->cuEventDestroy(mark);
    return result;
}
