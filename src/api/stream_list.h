/* All of a context's streams that may have work, the destroyed ones too, and how far each has
 * come. Progress is counted in retired objects: a stream has passed a count once it has done all
 * that it had been given when that many were retired. */
#pragma once

#include "api/object.h"
#include "base/os.h"
#include "driver/table.h"

#include <stdatomic.h>

typedef struct stream stream;

/* A stream's entry, under the list's lock. */
typedef struct {
    stream *next;
    uint64_t passed;
    CUevent fence;
    uint64_t fenced; /* the count that it passes with the fence */
    bool sealed;     /* the fence stands for all its work, and its handle must be left alone */
    bool dead;
    uint32_t waiters; /* on the fence */
} stream_record;

typedef struct {
    os_mutex lock; /* never held across a wait */
    stream *first;
    _Atomic uint32_t count, dead_count;
} stream_list;

/* Unlike stream_list_seal, leaves the fence where it is. */
void stream_list_set_sealed(stream *member, bool sealed);

/* Takes over a stream that no call can reach any more. */
void stream_list_bury(stream *dead);

/* Whether finding the dead streams that are done is worth a look at all. */
bool stream_list_has_many_dead(const stream_list *list);

/* The rest need the context to be current. */

CUresult stream_list_add(stream *made);
CUresult stream_list_seal(stream *open);

/* The count that every stream has passed. Busy streams make progress through `fences`; without,
 * the count is 0 if any is busy. Frees the dead streams that it finds done. */
uint64_t stream_list_progress(context *owner, bool fences);

/* The first error that a stream reports, if any. Never waits. */
CUresult stream_list_probe(context *owner);

/* Waits for all that is queued so far. Gives CUDA_ERROR_NOT_READY when the time is up. */
CUresult stream_list_wait(context *owner, uint64_t timeout_ns);

/* Waits for every stream and frees it, whatever fails. No call may be using the context. */
void stream_list_close(context *owner);
