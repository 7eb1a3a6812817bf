/* The stand-in's exported functions. Each asks the settings whether to fail, and otherwise
 * goes on to the CPU device. */
#include "base/os.h"
#include "cpu/device/device.h"
#include "cpu/device/provider.h"
#include "cpu/device/stand_in/images.h"
#include "cpu/device/stand_in/settings.h"

#include <stdatomic.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

static stand_in_settings settings;
static driver_table table;

/* One more than the fork generation in which cuInit first succeeded, or 0. */
static atomic_uint initialized_in;

static CUresult initialize(unsigned flags) {
    CUresult result = settings.init_result ? settings.init_result : cpu_table.cuInit(flags);
    if (!result) atomic_store(&initialized_in, os_fork_generation() + 1);
    return result;
}

static void set_up(void) {
    stand_in_read_settings(&settings);
    table = cpu_table;
    table.cuInit = initialize;
    table.cuModuleLoadData = stand_in_load;
    table.cuModuleLoadDataEx = stand_in_load_ex;
}

static CUresult admit(const char *function) {
    static os_once_flag ready = OS_ONCE_INIT;
    os_once(&ready, set_up);
    if (settings.every_result) return settings.every_result;
    if (strcmp(function, settings.failing_function) == 0) return settings.failing_result;
    unsigned generation = atomic_load(&initialized_in);
    bool forked = generation != 0 && generation != os_fork_generation() + 1;
    return forked ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

#define EXPORT(symbol, parameters, call)                                                           \
    EXPORTED CUresult symbol parameters;                                                           \
    CUresult symbol parameters {                                                                   \
        CUresult refusal = admit(#symbol);                                                         \
        return refusal ? refusal : (call);                                                         \
    }

/* ---- The table's functions ---------------------------------------------- */

/* The preprocessor cannot take the names out of a parameter list. */
#define ARGUMENTS_cuInit (flags)
#define ARGUMENTS_cuDriverGetVersion (version)
#define ARGUMENTS_cuGetErrorName (result, name)
#define ARGUMENTS_cuGetErrorString (result, text)
#define ARGUMENTS_cuDeviceGet (device, ordinal)
#define ARGUMENTS_cuDeviceGetCount (count)
#define ARGUMENTS_cuDeviceGetName (name, capacity, device)
#define ARGUMENTS_cuDeviceGetAttribute (value, attribute, device)
#define ARGUMENTS_cuDeviceTotalMem (bytes, device)
#define ARGUMENTS_cuDevicePrimaryCtxRetain (context, device)
#define ARGUMENTS_cuDevicePrimaryCtxRelease (device)
#define ARGUMENTS_cuCtxGetCurrent (context)
#define ARGUMENTS_cuCtxPushCurrent (context)
#define ARGUMENTS_cuCtxPopCurrent (context)
#define ARGUMENTS_cuMemAlloc (address, size)
#define ARGUMENTS_cuMemFree (address)
#define ARGUMENTS_cuMemGetInfo (available, total)
#define ARGUMENTS_cuMemcpyHtoDAsync (target, source, size, stream)
#define ARGUMENTS_cuMemcpyDtoHAsync (target, source, size, stream)
#define ARGUMENTS_cuModuleLoadData (module, image)
#define ARGUMENTS_cuModuleLoadDataEx (module, image, count, options, values)
#define ARGUMENTS_cuModuleUnload (module)
#define ARGUMENTS_cuModuleGetFunction (function, module, name)
#define ARGUMENTS_cuModuleGetGlobal (address, size, module, name)
#define ARGUMENTS_cuFuncGetAttribute (value, attribute, function)
#define ARGUMENTS_cuFuncSetAttribute (function, attribute, value)
#define ARGUMENTS_cuLaunchKernel                                                                   \
    (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, params,    \
     extra)
#define ARGUMENTS_cuStreamCreate (stream, flags)
#define ARGUMENTS_cuStreamQuery (stream)
#define ARGUMENTS_cuStreamSynchronize (stream)
#define ARGUMENTS_cuStreamDestroy (stream)
#define ARGUMENTS_cuEventCreate (event, flags)
#define ARGUMENTS_cuEventRecord (event, stream)
#define ARGUMENTS_cuEventQuery (event)
#define ARGUMENTS_cuEventSynchronize (event)
#define ARGUMENTS_cuEventDestroy (event)
#define ARGUMENTS_cuCtxGetStreamPriorityRange (least, greatest)
#define ARGUMENTS_cuStreamCreateWithPriority (stream, flags, priority)
#define ARGUMENTS_cuStreamGetPriority (stream, priority)
#define ARGUMENTS_cuStreamGetCtx (stream, context)
#define ARGUMENTS_cuStreamWaitEvent (stream, event, flags)
#define ARGUMENTS_cuEventElapsedTime (milliseconds, start, end)
#define ARGUMENTS_cuMemHostAlloc (host, size, flags)
#define ARGUMENTS_cuMemHostGetDevicePointer (address, host, flags)
#define ARGUMENTS_cuMemFreeHost (host)
#define ARGUMENTS_cuMemAllocManaged (address, size, flags)
#define ARGUMENTS_cuMemGetAddressRange (base, size, address)
#define ARGUMENTS_cuMemcpyAsync (target, source, size, stream)
#define ARGUMENTS_cuMemcpyPeerAsync (target, target_context, source, source_context, size, stream)
#define ARGUMENTS_cuMemcpy2DAsync (copy, stream)
#define ARGUMENTS_cuMemsetD8Async (target, value, count, stream)
#define ARGUMENTS_cuMemsetD16Async (target, value, count, stream)
#define ARGUMENTS_cuMemsetD32Async (target, value, count, stream)
#define ARGUMENTS_cuMemsetD2D32Async (target, pitch, value, width, height, stream)
#define ARGUMENTS_cuMemPoolCreate (pool, properties)
#define ARGUMENTS_cuMemPoolSetAttribute (pool, attribute, value)
#define ARGUMENTS_cuMemPoolTrimTo (pool, kept_bytes)
#define ARGUMENTS_cuMemPoolDestroy (pool)
#define ARGUMENTS_cuMemAllocFromPoolAsync (address, size, pool, stream)
#define ARGUMENTS_cuMemFreeAsync (address, stream)
#define ARGUMENTS_cuStreamBeginCapture (stream, mode)
#define ARGUMENTS_cuStreamEndCapture (stream, graph)
#define ARGUMENTS_cuStreamIsCapturing (stream, status)
#define ARGUMENTS_cuGraphInstantiateWithFlags (executable, graph, flags)
#define ARGUMENTS_cuGraphLaunch (executable, stream)
#define ARGUMENTS_cuGraphDestroy (graph)
#define ARGUMENTS_cuGraphExecDestroy (executable)
#define ARGUMENTS_cuOccupancyMaxActiveBlocksPerMultiprocessor                                      \
    (blocks, function, block_threads, shared_bytes)
#define ARGUMENTS_cuOccupancyMaxPotentialBlockSize                                                 \
    (blocks, block_threads, function, shared_bytes_for, shared_bytes, most_threads)
#define ARGUMENTS_cuLaunchCooperativeKernel                                                        \
    (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, params)

#define X(need, name, suffix, abi, parameters)                                                     \
    EXPORT(name##suffix, parameters, table.name ARGUMENTS_##name)
DRIVER_SYMBOLS(X)
#undef X

/* ---- The "synchronous" transfers, which cudrv itself avoids ------------- */

static CUresult download_and_wait(void *target, CUdeviceptr source, size_t size) {
    CUresult result = table.cuMemcpyDtoHAsync(target, source, size, NULL);
    return result ? result : table.cuStreamSynchronize(NULL);
}

EXPORT(cuMemcpyHtoD_v2, (CUdeviceptr target, const void *source, size_t size),
       table.cuMemcpyHtoDAsync(target, source, size, NULL))
EXPORT(cuMemcpyDtoH_v2, (void *target, CUdeviceptr source, size_t size),
       download_and_wait(target, source, size))
EXPORT(cuMemsetD8_v2, (CUdeviceptr target, unsigned char value, size_t size),
       table.cuMemsetD8Async(target, value, size, NULL))
