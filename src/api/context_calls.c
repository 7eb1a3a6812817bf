/* Entering a context, waiting for it, and reporting what went wrong in it. */
#include "api/context.h"
#include "driver/result.h"

static cudrv_status report_fault(context *self, cudrv_error *error) {
    const driver_extras *extras = self->device.extras;
    CUresult fault = self->fault;
    if (!extras) return device_fail(&self->device, fault, "running queued work", error);
    if (!error) return CUDRV_ERR_KERNEL_FAULT;

    error->status = CUDRV_ERR_KERNEL_FAULT;
    result_blame(error, fault);
    text_buffer message = text_over(error->message, sizeof error->message);
    extras->explain_fault(self->handle, &message);
    text_add(&message, "\nThis context is lost; destroy it and open another.");
    return CUDRV_ERR_KERNEL_FAULT;
}

/* Destroying a CPU context drops its work, which must not pass for having been done. */
static bool was_cancelled(context *self) {
    return self->device.extras && !handle_is_live(self->base.slot);
}

cudrv_status context_check(context *self, CUresult result, const char *doing, cudrv_error *error) {
    if (result == CUDA_SUCCESS) return CUDRV_OK;
    if (was_cancelled(self)) return fail_destroyed(error, HANDLE_CONTEXT);
    if (result_status(result) != CUDRV_ERR_KERNEL_FAULT)
        return device_fail(&self->device, result, doing, error);
    CUresult none = CUDA_SUCCESS;
    atomic_compare_exchange_strong(&self->fault, &none, result);
    return report_fault(self, error);
}

cudrv_status context_enter(context *self, cudrv_error *error) {
    if (self->fault != CUDA_SUCCESS) return report_fault(self, error);
    CUresult result = self->device.driver->cuCtxPushCurrent(self->handle);
    if (result == CUDA_SUCCESS) return CUDRV_OK;
    return context_check(self, result, "making the context current", error);
}

void context_leave(context *self) {
    CUcontext popped;
    self->device.driver->cuCtxPopCurrent(&popped);
}

/* Whether cuStreamSynchronize spins is up to the primary context's flags, which belong to the
 * host program. A blocking event sleeps regardless. */
static CUresult sleep_on_event(const driver_table *driver, CUstream stream) {
    CUevent event;
    CUresult result =
        driver->cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS) return result;
    result = driver->cuEventRecord(event, stream);
    if (result == CUDA_SUCCESS) result = driver->cuEventSynchronize(event);
    driver->cuEventDestroy(event);
    return result;
}

CUresult context_wait(context *self) {
    const driver_table *driver = self->device.driver;
    uint64_t retired = self->garbage.retired;
    CUresult result = driver->cuStreamQuery(self->stream);
    if (result == CUDA_ERROR_NOT_READY) result = sleep_on_event(driver, self->stream);
    /* A queued copy may hold the caller's pointer, so a failure to sleep must not end the wait. */
    if (result != CUDA_SUCCESS) result = driver->cuStreamSynchronize(self->stream);
    if (was_cancelled(self)) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (result == CUDA_SUCCESS) collect_through(self, retired);
    return result;
}
