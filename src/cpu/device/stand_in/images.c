#include "cpu/device/stand_in/images.h"

#include "cpu/device/module.h"
#include "ptx/clean.h"

#include <stdlib.h>

/* As 10 * major + minor. CUDA 11.0 came with PTX 7.0, and each later release but 12.6 with the
 * next version. */
static uint32_t newest_ptx_version(void) {
    int major = cpu_personality.driver_version / 1000;
    int minor = cpu_personality.driver_version % 1000 / 10;
    if (major == 12 && minor >= 6) minor--;
    return major < 5 ? 0 : (uint32_t)(10 * (major - 4) + minor);
}

static CUresult check_ascii(const char *text, cudrv_error *error) {
    uint32_t line = 1;
    for (; *text; text++) {
        line += *text == '\n';
        if ((unsigned char)*text < 0x80) continue;
        fail(error, CUDRV_ERR_INVALID_MODULE, "line %u: a character is not ASCII", line);
        return CUDA_ERROR_INVALID_PTX;
    }
    return CUDA_SUCCESS;
}

static CUresult check_version(const char *text, cudrv_error *error) {
    ptx_outline outline;
    cudrv_status status = ptx_outline_read(text, &outline, error);
    if (status) return cpu_result_for(status);
    uint32_t version = outline.version, newest = newest_ptx_version();
    ptx_outline_free(&outline);
    if (version <= newest) return CUDA_SUCCESS;
    fail(error, CUDRV_ERR_UNSUPPORTED, "unsupported .version %u.%u; the newest is %u.%u",
         version / 10, version % 10, newest / 10, newest % 10);
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

CUresult stand_in_load_ex(CUmodule *module, const void *image, unsigned count,
                          CUjit_option *options, void **values) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!image) return CUDA_ERROR_INVALID_VALUE;

    cudrv_error error;
    char *text = NULL;
    result = check_ascii(image, &error);
    if (!result) result = cpu_result_for(ptx_clean(image, strlen(image), &text, &error));
    if (!result) result = check_version(text, &error);
    if (result)
        cpu_write_jit_logs(count, options, values, error.message);
    else
        result = cpu_cuModuleLoadDataEx(module, text, count, options, values);
    free(text);
    return result;
}

CUresult stand_in_load(CUmodule *module, const void *image) {
    return stand_in_load_ex(module, image, 0, NULL, NULL);
}
