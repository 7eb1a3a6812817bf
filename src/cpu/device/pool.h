/* Pools, from which memory is allocated in a stream's order.
 *
 * A pooled buffer has an address of its own, like any other, but borrows its storage from a block.
 * A free hands the block back at once, and unmaps the address when the stream gets there. Till
 * then only that stream may take the block again. */
#pragma once

#include "cpu/device/context.h"

/* The handle of a device's default pool. It stands for one in each context, made at first use. */
#define CPU_DEFAULT_POOL ((CUmemoryPool)1)

CUresult cpu_default_pool(CUmemoryPool *pool, CUdevice device);
CUresult cpu_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value);

/* Hands back the block of a buffer that is being freed, if it has one. `stream` is NULL for
 * a free that is not in any stream's order. */
void cpu_pool_take_back(CUcontext context, const allocation *buffer, CUstream stream);

/* At a wait: gives up the unused blocks beyond each pool's release threshold. */
void cpu_settle_pools(CUcontext context);

/* As allocation_create, but takes back what the context has freed before it gives up. */
allocation *cpu_allocate(CUcontext context, allocation_kind kind, uint64_t size);

/* For a pool that is no longer among its context's. */
void cpu_pool_free(CUmemoryPool pool);
