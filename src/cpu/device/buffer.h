/* The memory that a program allocates, as opposed to a module's or a kernel's. */
#pragma once

#include "cpu/device/context.h"

/* Takes over an allocation, whatever the result, and gives it its address. */
CUresult cpu_map_buffer(CUcontext context, allocation *buffer, CUdeviceptr *address);

void cpu_fill_with_junk(const allocation *buffer);
