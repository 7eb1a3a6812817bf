#include "api/jit.h"

#include "base/numbers.h"
#include "driver/probe.h"
#include "driver/result.h"

#include <stdio.h>

typedef struct {
    context *owner;
    const char *text;
    CUmodule module;
    char log[1600]; /* leaves room in a message for what is said around it */
} jit_job;

static CUresult load_once(jit_job *job) {
    memset(job->log, 0, sizeof job->log);
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {job->log, (void *)(sizeof job->log - 1)};
    CUresult result = job->owner->device.driver->cuModuleLoadDataEx(
        &job->module, job->text, COUNT_OF(options), options, values);
    for (size_t end = strlen(job->log); end > 0 && job->log[end - 1] == '\n'; end--)
        job->log[end - 1] = '\0';
    return result;
}

static CUresult load(jit_job *job) {
    CUresult result = load_once(job);
    if (result != CUDA_ERROR_OUT_OF_MEMORY) return result;
    result = collect_everything(job->owner);
    return result == CUDA_SUCCESS ? load_once(job) : result;
}

/* The newest PTX that a driver knows, as 10 * major + minor. PTX 7.0 came with CUDA 11.0, and
 * they have moved in step, except that CUDA 12.6 brought no new PTX. */
static uint32_t newest_ptx(int cuda_version) {
    int major = cuda_version / 1000, minor = MIN(cuda_version % 1000 / 10, 9);
    if (major == 12 && minor >= 6) minor--;
    return (uint32_t)(10 * (major - 4) + minor);
}

/* Before CUDA 11.1 there was no result for this, and only the log tells. */
static bool refused_for_version(const jit_job *job, CUresult result) {
    return result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
           (result == CUDA_ERROR_INVALID_PTX && strstr(job->log, "Unsupported .version"));
}

/* A lower number is never longer, and padding keeps the log's columns right. */
static void overwrite_version(char *text, const ptx_outline *outline, uint32_t version) {
    char number[16];
    size_t length = (size_t)snprintf(number, sizeof number, "%u.%u", version / 10, version % 10);
    char *place = text + outline->version_offset;
    memset(place, ' ', outline->version_length);
    memcpy(place, number, MIN(length, outline->version_length));
}

static cudrv_status refuse(const jit_job *job, CUresult result, cudrv_error *error) {
    bool invalid = result == CUDA_ERROR_INVALID_PTX;
    if (job->log[0] && (invalid || result == CUDA_ERROR_NOT_SUPPORTED)) {
        fail(error, result_status(result), "the PTX %s: %s",
             invalid ? "does not compile" : "is not supported on this device", job->log);
        result_blame(error, result);
        return result_status(result);
    }
    cudrv_status status = context_check(job->owner, result, "loading a module", error);
    if (job->log[0]) error_add(error, ": %s", job->log);
    return status;
}

static cudrv_status retry_with_older_version(jit_job *job, char *text, const ptx_outline *outline,
                                             CUresult refusal, cudrv_error *error) {
    int cuda_version = 0;
    if (job->owner->device.driver->cuDriverGetVersion(&cuda_version) != CUDA_SUCCESS)
        return refuse(job, refusal, error);
    uint32_t known = newest_ptx(cuda_version);
    bool lowered = outline->version > known;
    CUresult result = refusal;
    if (lowered) {
        overwrite_version(text, outline, known);
        result = load(job);
    }
    if (result == CUDA_SUCCESS) return CUDRV_OK;
    if (result != CUDA_ERROR_INVALID_PTX && result != CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return refuse(job, result, error);

    bool on_cpu = job->owner->device.extras != NULL;
    cudrv_status status = fail(
        error, result_status(result),
        "the PTX has .version %u.%u, and the %s, for CUDA %d.%d, knows up to %u.%u; %s. Update "
        "%s, or build the PTX with an older toolkit. The compiler's log: %s",
        outline->version / 10, outline->version % 10, on_cpu ? "CPU device" : "driver",
        CUDA_VERSION_PARTS(cuda_version), known / 10, known % 10,
        lowered ? "it does not compile as that version either" : "yet its compiler refuses it",
        on_cpu ? "cudrv" : "the driver", job->log);
    result_blame(error, result);
    return status;
}

cudrv_status jit_load(context *owner, char *text, const ptx_outline *outline, CUmodule *out,
                      cudrv_error *error) {
    jit_job job = {.owner = owner, .text = text};
    CUresult result = collect_before_allocating(owner, 0);
    if (result == CUDA_SUCCESS) result = load(&job);
    cudrv_status status = CUDRV_OK;
    if (refused_for_version(&job, result))
        status = retry_with_older_version(&job, text, outline, result, error);
    else if (result != CUDA_SUCCESS)
        status = refuse(&job, result, error);
    *out = job.module;
    return status;
}
