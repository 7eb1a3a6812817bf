/* Checks a launch's arguments against the kernel's signature, and lays them out for the driver. */
#pragma once

#include "api/buffer.h"
#include "api/kernel.h"

/* A launch with more arguments than this takes its room from the heap. */
enum { INLINE_ARGUMENTS = 128 };

/* A buffer that cannot be freed until the launch is queued. */
typedef struct {
    CUdeviceptr address;
    buffer *memory;
} held_buffer;

typedef struct {
    void **pointers; /* cuLaunchKernel's kernelParams */
    held_buffer *held, *held_end;
    bool has_pooled; /* one of those is from a pool */
    void *inline_pointers[INLINE_ARGUMENTS];
    held_buffer inline_held[INLINE_ARGUMENTS];
} bound_arguments;

/* The result points into `args`. After a success, it needs arguments_release. */
cudrv_status arguments_bind(const kernel *target, const cudrv_arg *args, uint32_t count,
                            bound_arguments *out, cudrv_error *error);
void arguments_release(bound_arguments *bound);
