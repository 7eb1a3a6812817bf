/* Frees destroyed buffers and modules once the work that was queued before them is done.
 *
 * An object is retired when the last call lets go of it, so after any launch that uses it has
 * been queued. Retired objects are counted, and freed in order: whoever reads the count and
 * then sees every stream catch up may free that many. */
#pragma once

#include "api/stream_list.h"

typedef struct {
    object *first, *last;    /* under the context's lock */
    _Atomic uint64_t length; /* with the one that is being freed */
    os_mutex disposing;      /* held while freeing; never across a wait */
} retired_queue;

typedef struct {
    /* cuda.h says that a free may wait for the whole device, unless the memory is a pool's. */
    retired_queue ordinary, pooled;
    _Atomic uint64_t retired;
    _Atomic uint64_t weight; /* of all that waits */
} collector;

void collector_init(collector *self);
void collector_destroy(collector *self);

/* A `finish` for an object that queued work may still use. */
void collector_retire(object *self);
void collector_retire_pooled(object *self);

/* A `finish` for an object that the driver itself keeps for queued work. */
void collector_dispose_now(object *self);

/* Frees what is retired if no stream has anything left to do. Never waits. */
void collect_if_idle(context *self);

/* The rest need the context to be current. */

/* Frees the objects that had been retired when `retired` read `count`. */
void collect_through(context *self, uint64_t count);

/* Frees what every stream has passed. Waits for none of them. */
void collect_ready(context *self);

/* The same, and then waits for the streams if memory is short: much is held up, and `size` more
 * bytes would leave the device over half full. */
CUresult collect_before_allocating(context *self, uint64_t size);

/* As that, but frees the pool's memory alone unless memory is short. */
CUresult collect_before_pooling(context *self, uint64_t size);

/* Frees all that this context holds up, waiting if it must. */
CUresult collect_own(context *self);

/* After an allocation has failed: the same, and what the pools keep, and what other contexts on
 * the device have ready. */
CUresult collect_everything(context *self);
