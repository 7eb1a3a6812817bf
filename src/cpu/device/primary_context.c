/* Each device's one shared context. Its handle never changes, so that a thread which still has
 * it current after the last release gets an error, as it does from the driver. */
#include "cpu/device/context.h"

static os_mutex lock = OS_MUTEX_INIT;
static struct {
    struct CUctx_st context;
    uint32_t retains;
    CUresult fault; /* outlives a reset: on a GPU, only a new process recovers */
} primaries[CPU_MAX_DEVICES];

static CUresult activate(CUdevice device) {
    CUcontext context = &primaries[device].context;
    memset(context, 0, sizeof *context);
    CUresult result = cpu_context_open(context);
    if (!result && primaries[device].fault) cpu_raise_fault(context, primaries[device].fault, "");
    return result;
}

static void reset(CUdevice device) {
    primaries[device].fault = cpu_fault(&primaries[device].context);
    cpu_context_close(&primaries[device].context);
}

CUresult cpu_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    CUresult result = cpu_check_device(device);
    if (result) return result;
    if (!context) return CUDA_ERROR_INVALID_VALUE;
    os_mutex_lock(&lock);
    if (primaries[device].retains == 0) result = activate(device);
    if (!result) {
        primaries[device].retains++;
        *context = &primaries[device].context;
    }
    os_mutex_unlock(&lock);
    return result;
}

CUresult cpu_cuDevicePrimaryCtxRelease(CUdevice device) {
    CUresult result = cpu_check_device(device);
    if (result) return result;
    os_mutex_lock(&lock);
    if (primaries[device].retains == 0)
        result = CUDA_ERROR_INVALID_CONTEXT;
    else if (--primaries[device].retains == 0)
        reset(device);
    os_mutex_unlock(&lock);
    return result;
}
