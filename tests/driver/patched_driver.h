/* The stand-in as the library has loaded it, so that a test can replace entries of its table. */
#pragma once

#include "driver/search.h"
#include "support/support.h"

typedef struct {
    driver_table *table; /* what the library calls */
    driver_table real;
} patched_driver;

static inline patched_driver load_stand_in(void) {
    set_variable("CUDRV_DRIVER_PATH", STAND_IN);
    set_variable("CUDRV_TEST_DEVICE", "0");
    const probe_report *found;
    assert_ok(usable_driver(&found, &test_error));
    return (patched_driver){(driver_table *)&found->table, found->table};
}

static inline uint64_t pending_bytes(void) {
    cudrv_counters counters;
    assert_ok(cudrv_context_counters(shared_context(), &counters, &test_error));
    return counters.pending_bytes;
}

/* For cuStreamQuery, so that every wait has to sleep. */
static inline CUresult always_busy(CUstream stream) {
    (void)stream;
    return CUDA_ERROR_NOT_READY;
}
