#include "cpu/device/allocation.h"

#include "base/numbers.h"
#include "base/os.h"
#include "cpu/device/device.h"

#include <stdlib.h>

/* The system promises more memory than it has, and kills the process that takes it at its word.
 * Nor does it count memory that is not yet touched. So the device keeps count itself, against
 * what the system had available at the start. */
static _Atomic uint64_t bytes_in_use, budget;

/* Asking the system again is cheap beside filling this much. */
enum { LARGE_ALLOCATION = 64 << 20 };

/* The rest of the process needs some room too. */
static uint64_t available_now(void) {
    uint64_t available = os_available_memory();
    return MIN(available - available / 16, cpu_total_memory());
}

static void set_budget(void) {
    atomic_store(&budget, available_now());
}

static uint64_t current_budget(void) {
    static os_once_flag is_set = OS_ONCE_INIT;
    os_once(&is_set, set_budget);
    return atomic_load(&budget);
}

static bool take_within(uint64_t limit, uint64_t bytes) {
    uint64_t used = atomic_load(&bytes_in_use);
    do {
        if (used > limit || bytes > limit - used) return false;
    } while (!atomic_compare_exchange_weak(&bytes_in_use, &used, used + bytes));
    return true;
}

/* Others may have taken memory since the start, or given some back. */
static bool take_from_budget(uint64_t bytes) {
    if (bytes >= LARGE_ALLOCATION && bytes > os_available_memory()) return false;
    if (take_within(current_budget(), bytes)) return true;
    uint64_t larger = available_now();
    if (!take_within(larger, bytes)) return false;
    atomic_store(&budget, larger);
    return true;
}

uint64_t allocation_bytes_free(void) {
    uint64_t limit = current_budget(), used = atomic_load(&bytes_in_use);
    return limit - MIN(used, limit);
}

uint64_t allocation_bytes_in_use(void) {
    return atomic_load(&bytes_in_use);
}

allocation *allocation_create(allocation_kind kind, uint64_t size) {
    uint64_t footprint = sizeof(allocation) + ALLOCATION_ALIGNMENT + size;
    if (footprint < size || !take_from_budget(footprint)) return NULL;
    allocation *self =
        kind == ALLOCATION_VARIABLE ? calloc(1, (size_t)footprint) : malloc((size_t)footprint);
    if (!self) {
        atomic_fetch_sub(&bytes_in_use, footprint);
        return NULL;
    }
    uint8_t *storage = (uint8_t *)(self + 1);
    storage += -(uintptr_t)storage % ALLOCATION_ALIGNMENT;
    *self = (allocation){.references = 1,
                         .region = {.size = size, .host = storage},
                         .kind = kind,
                         .footprint = footprint};
    os_prefer_large_pages(storage, (size_t)size);
    return self;
}

allocation *allocation_create_bare(allocation_kind kind) {
    allocation *self = malloc(sizeof *self);
    if (self) *self = (allocation){.references = 1, .kind = kind};
    return self;
}

allocation *allocation_hold(allocation *self) {
    atomic_fetch_add(&self->references, 1);
    return self;
}

void allocation_release(allocation *self) {
    while (self && atomic_fetch_sub(&self->references, 1) == 1) {
        allocation *block = self->block;
        atomic_fetch_sub(&bytes_in_use, self->footprint);
        free(self);
        self = block;
    }
}
