/* The calls that concern the library and the driver as a whole. */
#include "api/call.h"
#include "base/numbers.h"
#include "driver/search.h"

uint32_t cudrv_version(void) {
    return CUDRV_VERSION;
}

const char *cudrv_status_name(cudrv_status status) {
#define NAMED(constant) [constant] = #constant
    static const char *const names[] = {
        NAMED(CUDRV_OK),
        NAMED(CUDRV_ERR_INVALID_ARGUMENT),
        NAMED(CUDRV_ERR_INVALID_HANDLE),
        NAMED(CUDRV_ERR_OUT_OF_RANGE),
        NAMED(CUDRV_ERR_OUT_OF_MEMORY),
        NAMED(CUDRV_ERR_NO_DRIVER),
        NAMED(CUDRV_ERR_NO_DEVICE),
        NAMED(CUDRV_ERR_NOT_FOUND),
        NAMED(CUDRV_ERR_INVALID_MODULE),
        NAMED(CUDRV_ERR_UNSUPPORTED),
        NAMED(CUDRV_ERR_KERNEL_FAULT),
        NAMED(CUDRV_ERR_DRIVER),
        NAMED(CUDRV_ERR_TIMEOUT),
        NAMED(CUDRV_ERR_INVALID_STATE),
    };
#undef NAMED
    return (uint32_t)status < COUNT_OF(names) ? names[status] : "CUDRV_ERR_UNKNOWN";
}

cudrv_status cudrv_driver_version(int32_t *out, cudrv_error *error) {
    BEGIN_CALL(call, error);
    if (!CALL_OUTPUT(&call, out)) return call_end(&call);
    const driver_search *search = search_for_driver();
    if (search->best.verdict == FOUND_DRIVER) *out = search->best.version;
    if (*out == 0) {
        call.status = search->failure.status;
        if (call.error) *call.error = search->failure;
    }
    return call_end(&call);
}

cudrv_status cudrv_driver_candidate_count(uint32_t *out, cudrv_error *error) {
    BEGIN_CALL(call, error);
    if (CALL_OUTPUT(&call, out)) *out = search_for_driver()->candidate_count;
    return call_end(&call);
}

cudrv_status cudrv_driver_candidate_get(uint32_t index, cudrv_driver_candidate *out,
                                        cudrv_error *error) {
    BEGIN_CALL(call, error);
    if (!CALL_OUTPUT(&call, out)) return call_end(&call);
    const driver_search *search = search_for_driver();
    if (index < search->candidate_count)
        *out = search->candidates[index];
    else
        CALL_FAIL(&call, CUDRV_ERR_OUT_OF_RANGE,
                  "there is no candidate %u: the search tried %u, numbered from 0", index,
                  search->candidate_count);
    return call_end(&call);
}
