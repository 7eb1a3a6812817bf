/* Device memory: an allocation, or a module's global. */
#pragma once

#include "api/context.h"

typedef struct {
    object base;
    CUdeviceptr address;
    uint64_t size;
} buffer;

/* Makes the object for a global, to be published. The context is current. */
cudrv_status buffer_for_global(context *owner, CUmodule module, const char *name, object **out,
                               cudrv_error *error);
