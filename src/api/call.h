/* The frame of every public function: it holds the handles' objects, makes their context
 * current, and traces the call.
 *
 * The first failure stands, and every later step does nothing and returns NULL or false. So a
 * function lists its steps, does its work if the last one succeeded, and returns call_end. */
#pragma once

#include "api/context.h"
#include "base/log.h"

enum { MOST_HELD = 4 };

typedef struct {
    cudrv_error *error;
    context *context; /* of the first object held */
    cudrv_status status;
    uint8_t held_count;
    bool entered, traced;
    object *held[MOST_HELD];

    /* The rest serves the trace. */
    const char *function;
    const uint64_t *made; /* the handle that the call returns, if any */
    uint64_t started_ns;
    cudrv_error spare_error;
} api_call;

#define BEGIN_CALL(call, error)                                                                    \
    api_call call;                                                                                 \
    call_begin(&(call), __func__, error)

/* For the inline functions below. */
void call_start_trace(api_call *call, const char *function);
void call_write_trace(const api_call *call);
void call_refuse_stranger(api_call *call, const object *stranger);

static inline void call_begin(api_call *call, const char *function, cudrv_error *error) {
    call->error = error;
    call->context = NULL;
    call->status = CUDRV_OK;
    call->held_count = 0;
    call->entered = call->traced = false;
    if (log_enabled()) call_start_trace(call, function);
}

static inline bool call_ok(const api_call *call) {
    return call->status == CUDRV_OK;
}

/* Leaves the context, lets go of the objects, and returns the status. */
static inline cudrv_status call_end(api_call *call) {
    if (call->entered) context_leave(call->context);
    if (call->traced) call_write_trace(call);
    while (call->held_count > 0) object_release(call->held[--call->held_count]);
    return call->status;
}

/* Fails the call, unless it has failed already. */
#define CALL_FAIL(call, failure, ...)                                                              \
    (call_ok(call) ? (void)(fail((call)->error, failure, __VA_ARGS__), (call)->status = (failure)) \
                   : (void)0)

static inline bool call_needs(api_call *call, const void *pointer, const char *parameter) {
    if (!pointer) CALL_FAIL(call, CUDRV_ERR_INVALID_ARGUMENT, "`%s` is a null pointer", parameter);
    return pointer && call_ok(call);
}

/* Refuses a null parameter, by its name. */
#define CALL_NEEDS(call, pointer) call_needs(call, pointer, #pointer)

/* The same for an output, which is zeroed even if the call has failed. */
#define CALL_OUTPUT(call, out)                                                                     \
    call_needs(call, (out) ? memset((void *)(out), 0, sizeof *(out)) : NULL, #out)

/* The same for an output that is a handle. */
#define CALL_MAKES(call, out) ((call)->made = (out) ? &(out)->id : NULL, CALL_OUTPUT(call, out))

/* Refuses flags beyond `known`; `choices` names those for the message. */
bool call_allows_flags(api_call *call, uint32_t flags, uint32_t known, const char *choices);

/* The object behind a handle, until the call ends. It may be of any context. */
static inline void *call_hold_any(api_call *call, uint64_t id, handle_type type) {
    if (!call_ok(call)) return NULL;
    object *found = object_acquire(id, type, call->error);
    if (!found) {
        call->status = CUDRV_ERR_INVALID_HANDLE;
        return NULL;
    }
    if (call->held_count == 0) call->context = found->context;
    call->held[call->held_count++] = found;
    return found;
}

/* The same, but it must be of the call's context. */
static inline void *call_hold(api_call *call, uint64_t id, handle_type type) {
    object *found = call_hold_any(call, id, type);
    if (!found || found->context == call->context) return found;
    call_refuse_stranger(call, found);
    call->status = CUDRV_ERR_INVALID_ARGUMENT;
    return NULL;
}

/* Makes the call's context current until the call ends, or fails with its fault. */
static inline bool call_enter(api_call *call) {
    if (!call_ok(call)) return false;
    call->status = context_enter(call->context, call->error);
    call->entered = call_ok(call);
    return call->entered;
}

/* Takes what a driver call gave while `doing` something. */
static inline bool call_check(api_call *call, CUresult result, const char *doing) {
    if (call_ok(call) && result != CUDA_SUCCESS)
        call->status = context_check(call->context, result, doing, call->error);
    return result == CUDA_SUCCESS && call_ok(call);
}

static inline const driver_table *call_driver(const api_call *call) {
    return call->context->device.driver;
}

/* As call_end, after destroying a held child of a context; NULL destroys nothing. */
cudrv_status call_end_destroying(api_call *call, object *doomed);
