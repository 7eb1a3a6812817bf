/* The storage behind a kernel's malloc. It is one block that lasts as long as its context, so
 * a long kernel can reuse what it frees, and a stale pointer still cannot reach the host's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { KERNEL_HEAP_BYTES = 8 << 20 /* by default */, KERNEL_HEAP_ALIGNMENT = 16 };
#define KERNEL_HEAP_MOST_BYTES ((uint64_t)1 << 34)

typedef struct kernel_heap kernel_heap;

kernel_heap *kernel_heap_create(size_t size);
void kernel_heap_destroy(kernel_heap *heap);

/* NULL when no gap is large enough. */
uint8_t *kernel_heap_take(kernel_heap *heap, uint64_t size);
void kernel_heap_give_back(kernel_heap *heap, const uint8_t *storage, uint64_t size);
