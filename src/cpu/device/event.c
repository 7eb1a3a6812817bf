#include "cpu/device/context.h"

#include <stdlib.h>

struct CUevent_st {
    chain_link link;
    CUcontext context;
    milestone point;
};

CUresult cpu_cuEventCreate(CUevent *event, unsigned flags) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING;
    if (!event || (flags & ~known)) return CUDA_ERROR_INVALID_VALUE;
    CUevent made = malloc(sizeof *made);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    /* Until it is recorded it stands for no work, and none comes before serial 0. */
    *made = (struct CUevent_st){.context = context, .point = {&context->streams.legacy, 0}};
    os_mutex_lock(&context->lock);
    chain_append(&context->events, &made->link);
    os_mutex_unlock(&context->lock);
    *event = made;
    return CUDA_SUCCESS;
}

static void do_nothing(operation *self, block_runner *engine) {
    (void)self, (void)engine;
}

/* Anything in the legacy stream, even a record, comes between the blocking streams' earlier
 * work and their later work. In other streams a record needs no place in the queue. */
static bool separate_blocking_streams(CUstream legacy) {
    operation *marker = malloc(sizeof *marker);
    if (!marker) return false;
    marker->run = do_nothing;
    bool queued = scheduler_submit(legacy, marker);
    if (!queued) free(marker);
    return queued;
}

CUresult cpu_cuEventRecord(CUevent event, CUstream stream) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (!result) result = cpu_resolve_stream(context, &stream);
    if (result) return result;
    if (!event || event->context != context) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->kind == STREAM_LEGACY && !separate_blocking_streams(stream))
        return CUDA_ERROR_OUT_OF_MEMORY;
    milestone point = scheduler_milestone(stream);
    os_mutex_lock(&context->lock);
    event->point = point;
    os_mutex_unlock(&context->lock);
    return CUDA_SUCCESS;
}

/* Queries and waits need no current context. */
static CUresult read_event(CUevent event, CUcontext *context, milestone *point) {
    CUresult result = cpu_check_initialized();
    if (!result) result = event ? cpu_context_check(event->context) : CUDA_ERROR_INVALID_HANDLE;
    if (result) return result;
    *context = event->context;
    os_mutex_lock(&event->context->lock);
    *point = event->point;
    os_mutex_unlock(&(*context)->lock);
    return CUDA_SUCCESS;
}

CUresult cpu_cuEventQuery(CUevent event) {
    CUcontext context;
    milestone point;
    CUresult result = read_event(event, &context, &point);
    return result ? result : cpu_poll(context, point);
}

CUresult cpu_cuEventSynchronize(CUevent event) {
    CUcontext context;
    milestone point;
    CUresult result = read_event(event, &context, &point);
    if (result) return result;
    scheduler_wait(point);
    return cpu_fault(context);
}

CUresult cpu_cuEventDestroy(CUevent event) {
    CUcontext context;
    CUresult result = cpu_current_context(&context);
    if (result) return result;
    if (!event || event->context != context) return CUDA_ERROR_INVALID_HANDLE;
    os_mutex_lock(&context->lock);
    chain_remove(&context->events, &event->link);
    os_mutex_unlock(&context->lock);
    free(event);
    return cpu_fault(context);
}
