/* A library is code that belongs to no context. Each context gets a module of it at first use. */
#include "cpu/device/kernel.h"
#include "cpu/device/stand_in/calls.h"
#include "cpu/device/stand_in/images.h"

/* Set in a CUkernel, to tell it from a CUfunction. */
enum { KERNEL_TAG = 1 };

typedef struct {
    CUlibrary library;
    const char *name;
} library_kernel;

typedef struct {
    chain_link link;
    CUcontext context;
    uint64_t context_number; /* the context's handle may since have gone to another */
    CUmodule module;
} instance;

struct CUlib_st {
    module_image image;
    os_mutex lock;
    chain instances;
    library_kernel kernels[];
};

CUresult stand_in_load_library(CUlibrary *out, const void *image, unsigned count,
                               CUjit_option *options, void **values) {
    module_image read;
    CUresult result = cpu_check_query(0, image ? out : NULL);
    if (!result) result = stand_in_read_image(image, count, options, values, &read);
    if (result) return result;
    CUlibrary library =
        calloc(1, sizeof *library + read.outline.kernels.count * sizeof(library_kernel));
    if (!library) {
        image_free(&read);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    library->image = read;
    os_mutex_init(&library->lock);
    for (uint32_t i = 0; i < read.outline.kernels.count; i++)
        library->kernels[i] = (library_kernel){library, read.outline.kernels.items[i].name};
    cpu_write_jit_logs(count, options, values, "", NULL);
    *out = library;
    return CUDA_SUCCESS;
}

CUresult stand_in_load_library_file(CUlibrary *out, const char *path, unsigned count,
                                    CUjit_option *options, void **values) {
    char *bytes;
    CUresult result = stand_in_read_file(path, &bytes);
    if (!result) result = stand_in_load_library(out, bytes, count, options, values);
    free(bytes);
    return result;
}

CUresult stand_in_unload_library(CUlibrary library) {
    if (!library) return CUDA_ERROR_INVALID_VALUE;
    instance *loaded;
    while ((loaded = chain_take(&library->instances))) {
        if (loaded->context->number == loaded->context_number &&
            !cpu_cuCtxPushCurrent(loaded->context)) {
            cpu_cuModuleUnload(loaded->module);
            cpu_cuCtxPopCurrent(NULL);
        }
        free(loaded);
    }
    image_free(&library->image);
    os_mutex_destroy(&library->lock);
    free(library);
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUlibrary library, CUcontext context, CUmodule *module) {
    CHAIN_EACH(const instance, loaded, library->instances) {
        if (loaded->context_number != context->number) continue;
        *module = loaded->module;
        return CUDA_SUCCESS;
    }
    instance *loaded = malloc(sizeof *loaded);
    CUresult result =
        loaded ? cpu_cuModuleLoadData(module, library->image.ptx) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result) {
        free(loaded);
        return result;
    }
    *loaded = (instance){.context = context, .context_number = context->number, .module = *module};
    chain_append(&library->instances, &loaded->link);
    return CUDA_SUCCESS;
}

CUresult stand_in_library_module(CUmodule *module, CUlibrary library) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (result) return result;
    if (!module || !library) return CUDA_ERROR_INVALID_VALUE;
    os_mutex_lock(&library->lock);
    result = instantiate(library, context, module);
    os_mutex_unlock(&library->lock);
    return result;
}

CUresult stand_in_library_global(CUdeviceptr *address, size_t *size, CUlibrary library,
                                 const char *name) {
    CUmodule module;
    CUresult result = stand_in_library_module(&module, library);
    return result ? result : cpu_cuModuleGetGlobal(address, size, module, name);
}

CUresult stand_in_library_kernel(CUkernel *kernel, CUlibrary library, const char *name) {
    if (!kernel || !library || !name) return CUDA_ERROR_INVALID_VALUE;
    for (uint32_t i = 0; i < library->image.outline.kernels.count; i++) {
        if (strcmp(library->kernels[i].name, name) != 0) continue;
        *kernel = (CUkernel)((uintptr_t)&library->kernels[i] | KERNEL_TAG);
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult stand_in_kernel_function(CUfunction *function, CUfunction either) {
    if (!function) return CUDA_ERROR_INVALID_VALUE;
    *function = either;
    if (!((uintptr_t)either & KERNEL_TAG)) return cpu_kernel_check(either);
    const library_kernel *kernel = (const library_kernel *)((uintptr_t)either - KERNEL_TAG);
    CUmodule module;
    CUresult result = stand_in_library_module(&module, kernel->library);
    return result ? result : stand_in_find_function(function, module, kernel->name);
}

CUresult stand_in_kernel_function_on(CUfunction *function, CUfunction either, CUstream stream) {
    if (!((uintptr_t)either & KERNEL_TAG)) return stand_in_kernel_function(function, either);
    CUcontext context;
    CUresult result = cpu_cuStreamGetCtx(stream, &context);
    if (!result) result = cpu_cuCtxPushCurrent(context);
    if (result) return result;
    result = stand_in_kernel_function(function, either);
    cpu_cuCtxPopCurrent(NULL);
    return result;
}
