#include "api/stream_list.h"

#include "api/stream.h"
#include "api/waiting.h"
#include "base/numbers.h"
#include "driver/result.h"

#include <stdlib.h>

static stream_list *locked_list(const stream *member) {
    stream_list *list = &member->base.context->streams;
    os_mutex_lock(&list->lock);
    return list;
}

static const driver_table *driver_of(const stream *member) {
    return member->base.context->device.driver;
}

/* ---- Members ------------------------------------------------------------ */

CUresult stream_list_add(stream *made) {
    CUevent fence;
    CUresult result =
        driver_of(made)->cuEventCreate(&fence, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS) return result;
    stream_list *list = locked_list(made);
    made->record = (stream_record){.next = list->first, .fence = fence};
    /* An adopted stream's earlier work may use what is retired already. */
    if (!made->adopted) made->record.passed = made->base.context->garbage.retired;
    list->first = made;
    list->count++;
    os_mutex_unlock(&list->lock);
    return CUDA_SUCCESS;
}

CUresult stream_list_seal(stream *open) {
    stream_list *list = locked_list(open);
    CUresult result = driver_of(open)->cuEventRecord(open->record.fence, open->handle);
    open->record.sealed = result == CUDA_SUCCESS;
    os_mutex_unlock(&list->lock);
    return result;
}

void stream_list_set_sealed(stream *member, bool sealed) {
    stream_list *list = locked_list(member);
    member->record.sealed = sealed;
    os_mutex_unlock(&list->lock);
}

void stream_list_bury(stream *dead) {
    stream_list *list = locked_list(dead);
    dead->record.dead = true;
    dead->record.sealed |= dead->adopted;
    list->dead_count++;
    os_mutex_unlock(&list->lock);
}

bool stream_list_has_many_dead(const stream_list *list) {
    enum { DEAD_SHARE = 16 };
    return list->dead_count > list->count / DEAD_SHARE;
}

void stream_list_close(context *owner) {
    const driver_table *driver = owner->device.driver;
    for (stream *member; (member = owner->streams.first);) {
        if (member->record.sealed)
            driver->cuEventSynchronize(member->record.fence);
        else
            driver->cuStreamSynchronize(member->handle);
        owner->streams.first = member->record.next;
        stream_free(member);
    }
}

/* ---- Looking; the lock is held ------------------------------------------ */

/* A service may have hundreds of streams, so those that no call has touched are not asked. The
 * context's own always is, as it shows a fault that another context has caused. */
static CUresult query(stream *member) {
    bool touched = atomic_exchange(&member->may_be_busy, false);
    if (!touched && !member->exposed && !stream_is_own(member)) return CUDA_SUCCESS;
    const driver_table *driver = driver_of(member);
    CUresult result = member->record.sealed ? driver->cuEventQuery(member->record.fence)
                                            : stream_check_uncaptured(member);
    if (result == CUDA_SUCCESS && !member->record.sealed)
        result = driver->cuStreamQuery(member->handle);
    if (result != CUDA_SUCCESS) member->may_be_busy = true;
    return result;
}

static void advance_fence(stream *busy, uint64_t count) {
    const driver_table *driver = driver_of(busy);
    stream_record *record = &busy->record;
    if (record->fenced > record->passed && driver->cuEventQuery(record->fence) == CUDA_SUCCESS)
        record->passed = record->fenced;
    if (record->fenced <= record->passed && count > record->passed && record->waiters == 0 &&
        driver->cuEventRecord(record->fence, busy->handle) == CUDA_SUCCESS)
        record->fenced = count;
}

uint64_t stream_list_progress(context *owner, bool fences) {
    stream_list *list = &owner->streams;
    os_mutex_lock(&list->lock);
    uint64_t count = owner->garbage.retired, least = count;
    bool looks_at_all = fences || stream_list_has_many_dead(list);
    for (stream **link = &list->first, *member; (member = *link);) {
        stream_record *record = &member->record;
        CUresult result = query(member);
        if (result == CUDA_SUCCESS) record->passed = count;
        if (result == CUDA_ERROR_NOT_READY && fences && !record->sealed)
            advance_fence(member, count);
        least = fences || result == CUDA_SUCCESS ? MIN(least, record->passed) : 0;
        if (result != CUDA_SUCCESS && !looks_at_all) break;
        if (result == CUDA_SUCCESS && record->dead && record->waiters == 0) {
            *link = record->next;
            list->count--;
            list->dead_count--;
            stream_free(member);
        } else {
            link = &record->next;
        }
    }
    os_mutex_unlock(&list->lock);
    return least;
}

CUresult stream_list_probe(context *owner) {
    CUresult result = CUDA_SUCCESS;
    os_mutex_lock(&owner->streams.lock);
    for (stream *member = owner->streams.first; member && !result; member = member->record.next) {
        result = query(member);
        if (result == CUDA_ERROR_NOT_READY || result_status(result) == CUDRV_ERR_INVALID_STATE)
            result = CUDA_SUCCESS;
    }
    os_mutex_unlock(&owner->streams.lock);
    return result;
}

/* ---- Waiting for all ---------------------------------------------------- */

/* Every busy stream is marked before the first wait, so that later work is not waited for. */
typedef struct {
    CUevent event;
    stream *lender; /* where the event is a sealed stream's fence */
} mark;

enum { INLINE_MARKS = 16 };

typedef struct {
    mark *items;
    uint32_t count;
    mark inline_items[INLINE_MARKS];
} mark_list;

static CUresult mark_if_busy(stream *member, mark_list *marks) {
    CUresult result = query(member);
    if (result != CUDA_ERROR_NOT_READY) return result;
    mark *next = &marks->items[marks->count];
    if (member->record.sealed) {
        *next = (mark){member->record.fence, member};
        member->record.waiters++;
    } else {
        next->lender = NULL;
        result = mark_stream(driver_of(member), member->handle, &next->event);
        if (result != CUDA_SUCCESS) return result;
    }
    marks->count++;
    return CUDA_SUCCESS;
}

static CUresult mark_busy_streams(stream_list *list, mark_list *marks) {
    os_mutex_lock(&list->lock);
    marks->count = 0;
    marks->items =
        list->count <= INLINE_MARKS ? marks->inline_items : malloc(list->count * sizeof(mark));
    CUresult result = marks->items ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    for (stream *member = list->first; member && !result; member = member->record.next)
        result = mark_if_busy(member, marks);
    os_mutex_unlock(&list->lock);
    return result;
}

static void drop_mark(const driver_table *driver, const mark *done) {
    if (!done->lender) {
        driver->cuEventDestroy(done->event);
        return;
    }
    stream_list *list = locked_list(done->lender);
    done->lender->record.waiters--;
    os_mutex_unlock(&list->lock);
}

CUresult stream_list_wait(context *owner, uint64_t timeout_ns) {
    const driver_table *driver = owner->device.driver;
    patience limit = patience_for(timeout_ns);
    mark_list marks;
    CUresult result = mark_busy_streams(&owner->streams, &marks);
    for (uint32_t i = 0; i < marks.count; i++) {
        if (result == CUDA_SUCCESS) result = wait_for_event(driver, marks.items[i].event, &limit);
        drop_mark(driver, &marks.items[i]);
    }
    if (marks.items != marks.inline_items) free(marks.items);
    return result;
}
