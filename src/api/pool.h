/* Memory that is allocated and freed in a stream's order.
 *
 * A context has a pool of its own, since the settings of the device's default pool belong to the
 * host program. */
#pragma once

#include "api/stream_list.h"

typedef struct {
    _Atomic(CUmemoryPool) handle; /* NULL until it is first needed */
    atomic_bool has_queued_frees;
} memory_pool;

/* Where in a stream a buffer was allocated. */
typedef struct {
    uint64_t home; /* the stream's id */
    CUevent birth;
    atomic_bool is_born;
    atomic_bool has_left_home; /* so any stream may be using it */
} pool_ticket;

/* Frees in the home stream's order, or returns false where that is not safe. */
bool pool_free_at_home(context *owner, const pool_ticket *ticket, CUdeviceptr address);

/* The rest need the context to be current. */

/* Gives CUDA_ERROR_NOT_SUPPORTED on a device without pools. */
CUresult pool_allocate(stream *home, size_t size, pool_ticket *ticket, CUdeviceptr *address);

/* Comes before work that uses the buffer is queued on `user`. */
CUresult pool_admit(pool_ticket *ticket, const stream *user);

CUresult pool_trim(context *owner);
void pool_close(context *owner);
