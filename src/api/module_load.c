/* From a caller's image to a module. */
#include "api/call.h"
#include "api/jit.h"
#include "api/module.h"
#include "ptx/clean.h"

#include <stdlib.h>

static cudrv_status load_text(context *owner, char *text, cudrv_module *out, cudrv_error *error) {
    ptx_outline outline;
    cudrv_status status = ptx_outline_read(text, &outline, error);
    if (status != CUDRV_OK) return status;
    CUmodule loaded;
    status = jit_load(owner, text, &outline, &loaded, error);
    if (status == CUDRV_OK)
        return module_publish(owner, loaded, &outline, strlen(text), out, error);
    ptx_outline_free(&outline);
    return status;
}

static cudrv_status load_image(context *owner, const void *image, uint64_t size, cudrv_module *out,
                               cudrv_error *error) {
    char *text;
    cudrv_status status = ptx_clean(image, size, &text, error);
    if (status != CUDRV_OK) return status;
    status = load_text(owner, text, out, error);
    free(text);
    return status;
}

cudrv_status cudrv_module_load(cudrv_context handle, const void *image, uint64_t size,
                               cudrv_module *out, cudrv_error *error) {
    BEGIN_CALL(call, error);
    CALL_MAKES(&call, out);
    context *owner = call_hold(&call, handle.id, HANDLE_CONTEXT);
    CALL_NEEDS(&call, image);
    if (call_enter(&call)) call.status = load_image(owner, image, size, out, call.error);
    return call_end(&call);
}
