#include "cpu/device/kernel_heap.h"

#include "base/numbers.h"

#include <stdbool.h>
#include <stdlib.h>

#define NOWHERE UINT32_MAX

struct kernel_heap {
    uint32_t units;
    uint32_t resume_at;   /* where the last search ended */
    uint32_t longest_gap; /* an upper bound, so that a full heap refuses at once */
    uint8_t *start;
    uint64_t taken[]; /* a bit for each unit; then the storage */
};

kernel_heap *kernel_heap_create(size_t size) {
    uint32_t units = (uint32_t)(size / KERNEL_HEAP_ALIGNMENT), words = units / 64 + 1;
    kernel_heap *heap =
        calloc(1, sizeof *heap + words * sizeof(uint64_t) + size + KERNEL_HEAP_ALIGNMENT);
    if (!heap) return NULL;
    uint8_t *storage = (uint8_t *)(heap->taken + words);
    heap->start = storage + -(uintptr_t)storage % KERNEL_HEAP_ALIGNMENT;
    heap->units = heap->longest_gap = units;
    return heap;
}

void kernel_heap_destroy(kernel_heap *heap) {
    free(heap);
}

static uint32_t units_for(uint64_t size) {
    return (uint32_t)(align_up(MAX(size, 1), KERNEL_HEAP_ALIGNMENT) / KERNEL_HEAP_ALIGNMENT);
}

/* The first unit from `unit` on that is taken, or that is not; `end` if none is before that. */
static uint32_t next_unit(const kernel_heap *heap, bool taken, uint32_t unit, uint32_t end) {
    for (; unit < end; unit += 64 - unit % 64) {
        uint64_t word = taken ? heap->taken[unit / 64] : ~heap->taken[unit / 64];
        word >>= unit % 64;
        if (word) return MIN(unit + lowest_bit(word), end);
    }
    return end;
}

static uint32_t find_gap(const kernel_heap *heap, uint32_t from, uint32_t count) {
    for (;;) {
        uint32_t first = next_unit(heap, false, from, heap->units);
        if (count > heap->units - first) return NOWHERE;
        from = next_unit(heap, true, first, first + count);
        if (from == first + count) return first;
    }
}

static void flip_units(kernel_heap *heap, uint32_t first, uint32_t count) {
    for (uint32_t unit = first, end = first + count; unit < end; unit += 64 - unit % 64)
        heap->taken[unit / 64] ^= low_bits(end - unit) << unit % 64;
}

uint8_t *kernel_heap_take(kernel_heap *heap, uint64_t size) {
    if (size > KERNEL_HEAP_MOST_BYTES) return NULL;
    uint32_t count = units_for(size);
    if (count > heap->longest_gap) return NULL;
    uint32_t first = find_gap(heap, heap->resume_at, count);
    if (first == NOWHERE) first = find_gap(heap, 0, count);
    if (first == NOWHERE) {
        heap->longest_gap = count - 1;
        return NULL;
    }
    flip_units(heap, first, count);
    heap->resume_at = first + count;
    return heap->start + (size_t)first * KERNEL_HEAP_ALIGNMENT;
}

void kernel_heap_give_back(kernel_heap *heap, const uint8_t *storage, uint64_t size) {
    flip_units(heap, (uint32_t)(storage - heap->start) / KERNEL_HEAP_ALIGNMENT, units_for(size));
    heap->longest_gap = heap->units;
}
