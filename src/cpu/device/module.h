/* A loaded module: its PTX, the memory of its variables, and the kernels that were asked for. */
#pragma once

#include "cpu/compile/compile.h"
#include "cpu/device/context.h"

struct CUmod_st {
    chain_link link;
    CUcontext context;
    atomic_uint references; /* its handle's, and one for each launch that is queued or captured */
    atomic_uint running;
    atomic_bool is_unloaded;
    ptx_module *ptx;
    uint64_t *addresses; /* by variable index; 0 for one without storage */
    placed_module placed;
    uint32_t const_bytes;

    os_mutex lock;       /* for the kernels and their programs */
    CUfunction *kernels; /* by function index; NULL until asked for */
};

void cpu_module_release(CUmodule module);

/* Around the running of a launch. */
void cpu_module_begin_use(CUmodule module);
void cpu_module_end_use(CUmodule module);

/* Success if the module belongs to the current context, and that has no fault. */
CUresult cpu_module_check(CUmodule module);

/* Gives the .global and .const variables their memory and first values, and takes it away
 * again. Placing returns false when out of memory, and is then still to be undone. */
bool cpu_place_variables(CUmodule module);
void cpu_remove_variables(CUmodule module);

/* The result for a failure of the parser or the compiler. */
CUresult cpu_result_for(cudrv_status status);

/* Writes `message` to the error log among a load's options, or without one tells the user. A
 * verbose info log lists the kernels of `loaded`, which may be NULL. */
void cpu_write_jit_logs(unsigned count, const CUjit_option *options, void **values,
                        const char *message, const ptx_module *loaded);
