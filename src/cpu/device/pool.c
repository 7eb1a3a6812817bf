#include "cpu/device/pool.h"

#include "base/numbers.h"
#include "cpu/device/buffer.h"
#include "cpu/device/capture.h"
#include "cpu/device/stream.h"

/* Sizes are rounded up to their leading bits, and each such size is a class. So a search meets
 * no blocks that are nearly, but not quite, large enough. */
enum { LEADING_BITS = 4, CLASSES_PER_DOUBLING = 1 << (LEADING_BITS - 1) };
enum { SIZE_CLASSES = 64 * CLASSES_PER_DOUBLING };

/* Its contents are under the context's lock. */
struct CUmemPoolHandle_st {
    chain_link link;
    CUcontext context;
    uint64_t number; /* by which its buffers find it, if it has not been destroyed */
    uint64_t max_bytes, release_threshold;
    uint64_t lent_bytes, spare_bytes;
    chain spare_blocks[SIZE_CLASSES];
};

static uint32_t trailing_bits(uint64_t size) {
    return MAX(bit_length(size), LEADING_BITS) - LEADING_BITS;
}

static size_t class_of(uint64_t size) {
    uint32_t dropped = trailing_bits(size);
    return (size_t)dropped * CLASSES_PER_DOUBLING + (size_t)(size >> dropped);
}

/* ---- Spare blocks; the lock is held ------------------------------------- */

/* A buffer holds its block until it is unmapped, and no launch can still be touching it. */
static bool is_unused(allocation *block) {
    return atomic_load(&block->references) == 1;
}

static void remove_spare(CUmemoryPool pool, allocation *block) {
    chain_remove(&pool->spare_blocks[class_of(block->region.size)], &block->link);
    pool->spare_bytes -= block->region.size;
}

/* Tries the blocks that were freed last, which are likeliest to be in the cache. */
static allocation *take_spare(CUmemoryPool pool, CUstream stream, uint64_t least, uint64_t most) {
    for (size_t i = class_of(least), last = class_of(most); i <= last; i++) {
        for (chain_link *link = pool->spare_blocks[i].last; link; link = link->previous) {
            allocation *block = (allocation *)link;
            if (block->region.size < least) continue;
            if (block->freed_on != stream && !is_unused(block)) continue;
            remove_spare(pool, block);
            return block;
        }
    }
    return NULL;
}

/* Moves blocks to `out`, the largest first, for as long as the pool keeps `kept` bytes. */
static void shed(CUmemoryPool pool, uint64_t kept, bool only_unused, chain *out) {
    if (pool->spare_bytes == 0 || pool->lent_bytes + pool->spare_bytes <= kept) return;
    for (size_t i = SIZE_CLASSES; i-- > 0;) {
        for (chain_link *link = pool->spare_blocks[i].first; link;) {
            allocation *block = (allocation *)link;
            link = link->next;
            if (pool->lent_bytes + pool->spare_bytes - block->region.size < kept) break;
            if (only_unused && !is_unused(block)) continue;
            remove_spare(pool, block);
            chain_append(out, &block->link);
        }
    }
}

/* ---- Giving memory up --------------------------------------------------- */

static void release_blocks(chain *blocks) {
    allocation *block;
    while ((block = chain_take(blocks))) allocation_release(block);
}

static void shed_unused(CUcontext context, bool beyond_threshold) {
    chain blocks = {0};
    os_mutex_lock(&context->lock);
    CHAIN_EACH(struct CUmemPoolHandle_st, pool, context->pools) {
        shed(pool, beyond_threshold ? pool->release_threshold : 0, true, &blocks);
    }
    os_mutex_unlock(&context->lock);
    release_blocks(&blocks);
}

void cpu_settle_pools(CUcontext context) {
    shed_unused(context, true);
}

allocation *cpu_allocate(CUcontext context, allocation_kind kind, uint64_t size) {
    allocation *item = allocation_create(kind, size);
    if (item) return item;
    scheduler_wait(scheduler_milestone(&context->streams.housekeeping));
    shed_unused(context, false);
    return allocation_create(kind, size);
}

void cpu_pool_take_back(CUcontext context, const allocation *buffer, CUstream stream) {
    allocation *block = buffer->block;
    if (!block) return;
    os_mutex_lock(&context->lock);
    CHAIN_EACH(struct CUmemPoolHandle_st, pool, context->pools) {
        if (pool->number != block->pool) continue;
        block->freed_on = stream;
        chain_append(&pool->spare_blocks[class_of(block->region.size)],
                     &allocation_hold(block)->link);
        pool->lent_bytes -= block->region.size;
        pool->spare_bytes += block->region.size;
    }
    os_mutex_unlock(&context->lock);
}

/* ---- Handles ------------------------------------------------------------ */

/* With the lock held. NULL when out of memory. */
static CUmemoryPool add_pool(CUcontext context, uint64_t max_bytes) {
    CUmemoryPool pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pool->context = context;
    pool->number = ++context->pools_made;
    pool->max_bytes = max_bytes ? max_bytes : UINT64_MAX;
    chain_append(&context->pools, &pool->link);
    return pool;
}

static CUresult resolve_pool(CUmemoryPool *pool) {
    CUcontext context;
    CUresult result = cpu_likely_context(&context);
    if (result) return result;
    if (*pool != CPU_DEFAULT_POOL)
        return *pool && (*pool)->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    os_mutex_lock(&context->lock);
    if (!context->default_pool) context->default_pool = add_pool(context, 0);
    *pool = context->default_pool;
    os_mutex_unlock(&context->lock);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* ---- Allocating --------------------------------------------------------- */

static allocation *lend_spare(CUmemoryPool pool, CUstream stream, uint64_t least, uint64_t most) {
    os_mutex_lock(&pool->context->lock);
    allocation *block = take_spare(pool, stream, least, most);
    if (block) pool->lent_bytes += block->region.size;
    os_mutex_unlock(&pool->context->lock);
    return block;
}

static allocation *lend_new(CUmemoryPool pool, uint64_t size) {
    allocation *block = cpu_allocate(pool->context, ALLOCATION_BUFFER, size);
    if (!block) return NULL;
    block->pool = pool->number;
    os_mutex_lock(&pool->context->lock);
    bool fits = size <= pool->max_bytes - pool->lent_bytes;
    if (fits) pool->lent_bytes += size;
    os_mutex_unlock(&pool->context->lock);
    if (!fits) allocation_release(block);
    return fits ? block : NULL;
}

/* Sizes are rounded up by an eighth at most, so that a block suits many later requests. A close
 * fit, and the rounding, are given up only when memory is short. */
static allocation *lend_block(CUmemoryPool pool, CUstream stream, uint64_t size) {
    if (size > cpu_total_memory()) return NULL;
    uint64_t step = MAX((uint64_t)1 << trailing_bits(size), ALLOCATION_ALIGNMENT);
    uint64_t rounded = align_up(size, step);
    allocation *block = lend_spare(pool, stream, rounded, 2 * rounded);
    if (!block) block = lend_new(pool, rounded);
    if (!block) block = lend_new(pool, size);
    return block ? block : lend_spare(pool, stream, size, UINT64_MAX);
}

typedef struct {
    operation base;
    allocation *buffer;
} queued_junk;

static void run_junk(const operation *self, const executor *on) {
    (void)on;
    cpu_fill_with_junk(((const queued_junk *)self)->buffer);
}

static void release_junk(operation *self) {
    allocation_release(((queued_junk *)self)->buffer);
}

/* In the stream's order, so it also spoils what another stream has written too early. */
static CUresult queue_junk(CUstream stream, allocation *buffer) {
    queued_junk *queued = malloc(sizeof *queued);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = (queued_junk){{.is_marker = true, .run = run_junk, .release = release_junk},
                            allocation_hold(buffer)};
    return scheduler_submit(stream, &queued->base, NULL);
}

CUresult cpu_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                     CUstream stream) {
    CUcontext context;
    CUresult result = cpu_healthy_stream(&context, &stream);
    if (!result) result = capture_forbid(stream);
    if (!result) result = resolve_pool(&pool);
    if (result) return result;
    if (!address) return CUDA_ERROR_INVALID_VALUE;
    *address = 0;
    if (size == 0) return CUDA_SUCCESS;
    allocation *buffer = allocation_create_bare(ALLOCATION_BUFFER);
    if (buffer) buffer->block = lend_block(pool, stream, size);
    result = buffer && buffer->block ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result) {
        buffer->region = (memory_region){.size = size, .host = buffer->block->region.host};
        if (cpu_personality.unkind) result = queue_junk(stream, buffer);
        if (!result) result = cpu_map_buffer(context, allocation_hold(buffer), address);
        if (result) cpu_pool_take_back(context, buffer, stream);
    }
    allocation_release(buffer);
    return result;
}

/* ---- The pools themselves ----------------------------------------------- */

CUresult cpu_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!pool || !properties || properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        cpu_check_device(properties->location.id))
        return CUDA_ERROR_INVALID_VALUE;
    if (properties->handleTypes != 0) return CUDA_ERROR_NOT_SUPPORTED;
    os_mutex_lock(&context->lock);
    *pool = add_pool(context, properties->maxSize);
    os_mutex_unlock(&context->lock);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cpu_default_pool(CUmemoryPool *pool, CUdevice device) {
    CUresult result = cpu_check_query(device, (const void *)pool);
    if (!result) *pool = CPU_DEFAULT_POOL;
    return result;
}

CUresult cpu_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    CUresult result = resolve_pool(&pool);
    if (result) return result;
    if (!value || attribute == 0 || attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_ERROR_INVALID_VALUE;
    /* Those before it allow or forbid kinds of reuse, which no program can tell apart here. */
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return CUDA_SUCCESS;
    os_mutex_lock(&pool->context->lock);
    memcpy(&pool->release_threshold, value, sizeof pool->release_threshold);
    os_mutex_unlock(&pool->context->lock);
    return CUDA_SUCCESS;
}

CUresult cpu_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    CUresult result = value ? resolve_pool(&pool) : CUDA_ERROR_INVALID_VALUE;
    if (result) return result;
    uint64_t *bytes = value;
    os_mutex_lock(&pool->context->lock);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *bytes = pool->release_threshold; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: *bytes = pool->lent_bytes + pool->spare_bytes; break;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *bytes = pool->lent_bytes; break;
    default: result = CUDA_ERROR_NOT_SUPPORTED;
    }
    os_mutex_unlock(&pool->context->lock);
    return result;
}

CUresult cpu_cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) {
    CUresult result = resolve_pool(&pool);
    if (result) return result;
    chain blocks = {0};
    os_mutex_lock(&pool->context->lock);
    shed(pool, kept_bytes, false, &blocks);
    os_mutex_unlock(&pool->context->lock);
    release_blocks(&blocks);
    return CUDA_SUCCESS;
}

void cpu_pool_free(CUmemoryPool pool) {
    for (size_t i = 0; i < SIZE_CLASSES; i++) release_blocks(&pool->spare_blocks[i]);
    free(pool);
}

CUresult cpu_cuMemPoolDestroy(CUmemoryPool pool) {
    CUresult result = pool == CPU_DEFAULT_POOL ? CUDA_ERROR_INVALID_VALUE : resolve_pool(&pool);
    if (result) return result;
    cpu_context_disown(pool->context, &pool->context->pools, &pool->link);
    cpu_pool_free(pool);
    return CUDA_SUCCESS;
}
