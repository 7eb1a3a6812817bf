/* A kernel that is ready to launch. */
#pragma once

#include "api/context.h"
#include "ptx/outline.h"

typedef struct {
    object base;
    CUfunction function;
    const ptx_signature *signature; /* its module's */
    uint32_t most_threads;          /* in a block, which its registers may hold down */
    uint32_t static_shared_bytes;
} kernel;

/* Makes the object for a kernel, to be published. The context is current. */
cudrv_status kernel_make(context *owner, CUmodule module, const ptx_signature *signature,
                         object **out, cudrv_error *error);

/* The body of cudrv_kernel_params, for a `count` that is not NULL. */
cudrv_status kernel_list_params(const ptx_signature *signature, cudrv_param *params,
                                uint32_t capacity, uint32_t *count, cudrv_error *error);
