/* A context, and how a call works inside one. */
#pragma once

#include "api/collector.h"
#include "api/device.h"

struct context {
    object base;
    device device;
    device_limits limits;
    CUcontext handle;
    CUstream stream;
    uint32_t fork_generation;
    _Atomic CUresult fault; /* the first that ruined it */
    os_mutex lock;          /* over the tree of objects; never held across a driver call */
    collector garbage;
    cudrv_error fallback_reason;
};

static inline bool context_is_inherited(const context *self) {
    return self->fork_generation != os_fork_generation();
}

/* Makes the context current until context_leave, or fails: with its fault, if it has one. */
cudrv_status context_enter(context *self, cudrv_error *error);
void context_leave(context *self);

/* Sleeps until the work queued so far is done, and collects behind it. */
CUresult context_wait(context *self);

/* The status for what a driver call gave while `doing` something. Latches a fault. */
cudrv_status context_check(context *self, CUresult result, const char *doing, cudrv_error *error);
