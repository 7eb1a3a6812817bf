#include "api/buffer.h"
#include "api/jit.h"
#include "api/kernel.h"
#include "api/names.h"
#include "base/numbers.h"
#include "ptx/clean.h"

#include <stdlib.h>

typedef struct {
    object base;
    CUmodule handle;
    ptx_outline outline;
    name_index kernels, globals;
    name_entry entries[]; /* of both */
} module;

static void free_module(module *self) {
    ptx_outline_free(&self->outline);
    free(self);
}

static void dispose_module(object *base) {
    module *self = (module *)base;
    base->context->device.driver->cuModuleUnload(self->handle);
    free_module(self);
}

static const object_methods module_methods = {HANDLE_MODULE, collector_retire, dispose_module};

/* Takes over the outline, unless there is no memory. */
static module *module_around(const ptx_outline *outline) {
    uint32_t kernels = outline->kernels.count, globals = outline->globals.count;
    module *self = calloc(1, sizeof *self + ((size_t)kernels + globals) * sizeof(name_entry));
    if (!self) return NULL;
    self->outline = *outline;
    self->kernels = (name_index){"kernel", self->entries, kernels};
    self->globals = (name_index){"global", self->entries + kernels, globals};
    for (uint32_t i = 0; i < kernels; i++)
        self->kernels.entries[i] = (name_entry){outline->kernels.items[i].name, i, 0};
    for (uint32_t i = 0; i < globals; i++)
        self->globals.entries[i] = (name_entry){outline->globals.items[i], i, 0};
    names_sort(&self->kernels);
    names_sort(&self->globals);
    return self;
}

static cudrv_status load_text(context *owner, char *text, cudrv_module *out, cudrv_error *error) {
    ptx_outline outline;
    cudrv_status status = ptx_outline_read(text, &outline, error);
    if (status != CUDRV_OK) return status;
    module *self = module_around(&outline);
    if (!self) {
        ptx_outline_free(&outline);
        return fail_host_memory(error, "a module");
    }
    self->base = (object){.methods = &module_methods, .context = owner, .weight = strlen(text)};
    status = jit_load(owner, text, &self->outline, &self->handle, error);
    if (status == CUDRV_OK) return object_publish(&self->base, &owner->base, &out->id, error);
    free_module(self);
    return status;
}

static cudrv_status load_image(context *owner, const void *image, uint64_t size, cudrv_module *out,
                               cudrv_error *error) {
    if (!image) return fail_null(error, "image");
    cudrv_status status = context_enter(owner, error);
    if (status != CUDRV_OK) return status;
    char *text;
    status = ptx_clean(image, size, &text, error);
    if (status == CUDRV_OK) {
        status = load_text(owner, text, out, error);
        free(text);
    }
    context_leave(owner);
    return status;
}

cudrv_status cudrv_module_load(cudrv_context handle, const void *image, uint64_t size,
                               cudrv_module *out, cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    out->id = 0;
    context *owner = object_acquire(handle.id, HANDLE_CONTEXT, error);
    if (!owner) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = load_image(owner, image, size, out, error);
    object_release(&owner->base);
    return status;
}

cudrv_status cudrv_module_destroy(cudrv_module handle, cudrv_error *error) {
    object *self = object_acquire(handle.id, HANDLE_MODULE, error);
    return self ? object_destroy(self, error) : CUDRV_ERR_INVALID_HANDLE;
}

/* ---- Kernels and globals, which are made on first use ------------------- */

static uint64_t published_id(module *self, const name_entry *entry) {
    os_mutex_lock(&self->base.context->lock);
    uint64_t id = entry->id;
    os_mutex_unlock(&self->base.context->lock);
    return id;
}

static cudrv_status make_member(module *self, handle_type type, name_entry *entry,
                                cudrv_error *error) {
    context *owner = self->base.context;
    object *made = NULL;
    cudrv_status status =
        type == HANDLE_KERNEL
            ? kernel_make(owner, self->handle, &self->outline.kernels.items[entry->position], &made,
                          error)
            : buffer_for_global(owner, self->handle, entry->name, &made, error);
    return status == CUDRV_OK ? object_publish(made, &self->base, &entry->id, error) : status;
}

static cudrv_status find_member(module *self, handle_type type, const char *name, uint64_t *out,
                                cudrv_error *error) {
    if (!name) return fail_null(error, "name");
    name_entry *entry =
        names_find(type == HANDLE_KERNEL ? &self->kernels : &self->globals, name, error);
    if (!entry) return CUDRV_ERR_NOT_FOUND;
    cudrv_status status = context_enter(self->base.context, error);
    if (status != CUDRV_OK) return status;
    if (published_id(self, entry) == 0) status = make_member(self, type, entry, error);
    context_leave(self->base.context);
    if (status == CUDRV_OK) *out = published_id(self, entry);
    return status;
}

static cudrv_status look_up(cudrv_module handle, handle_type type, const char *name, uint64_t *out,
                            cudrv_error *error) {
    *out = 0;
    module *self = object_acquire(handle.id, HANDLE_MODULE, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    cudrv_status status = find_member(self, type, name, out, error);
    object_release(&self->base);
    return status;
}

cudrv_status cudrv_module_kernel(cudrv_module handle, const char *name, cudrv_kernel *out,
                                 cudrv_error *error) {
    return out ? look_up(handle, HANDLE_KERNEL, name, &out->id, error) : fail_null(error, "out");
}

cudrv_status cudrv_module_global(cudrv_module handle, const char *name, cudrv_buffer *out,
                                 cudrv_error *error) {
    return out ? look_up(handle, HANDLE_BUFFER, name, &out->id, error) : fail_null(error, "out");
}

/* ---- Listing the kernels ------------------------------------------------ */

cudrv_status cudrv_module_kernel_count(cudrv_module handle, uint32_t *out, cudrv_error *error) {
    if (!out) return fail_null(error, "out");
    *out = 0;
    module *self = object_acquire(handle.id, HANDLE_MODULE, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    *out = self->outline.kernels.count;
    object_release(&self->base);
    return CUDRV_OK;
}

/* Returns NULL after failing with CUDRV_ERR_OUT_OF_RANGE. */
static const ptx_signature *signature_at(const module *self, uint32_t index, cudrv_error *error) {
    if (index < self->outline.kernels.count) return &self->outline.kernels.items[index];
    fail(error, CUDRV_ERR_OUT_OF_RANGE, "there is no kernel %u: the module has %u, numbered from 0",
         index, self->outline.kernels.count);
    return NULL;
}

cudrv_status cudrv_module_kernel_name(cudrv_module handle, uint32_t index, char *name,
                                      uint64_t capacity, uint64_t *size, cudrv_error *error) {
    if (!size) return fail_null(error, "size");
    *size = 0;
    if (!name && capacity != 0) return fail_null(error, "name");
    if (capacity != 0) name[0] = '\0';
    module *self = object_acquire(handle.id, HANDLE_MODULE, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    const ptx_signature *signature = signature_at(self, index, error);
    if (signature) *size = strlen(signature->name) + 1;
    if (signature && capacity != 0) {
        size_t length = (size_t)MIN(*size, capacity) - 1;
        memcpy(name, signature->name, length);
        name[length] = '\0';
    }
    object_release(&self->base);
    return signature ? CUDRV_OK : CUDRV_ERR_OUT_OF_RANGE;
}

cudrv_status cudrv_module_kernel_params(cudrv_module handle, uint32_t index, cudrv_param *params,
                                        uint32_t capacity, uint32_t *count, cudrv_error *error) {
    if (!count) return fail_null(error, "count");
    *count = 0;
    module *self = object_acquire(handle.id, HANDLE_MODULE, error);
    if (!self) return CUDRV_ERR_INVALID_HANDLE;
    const ptx_signature *signature = signature_at(self, index, error);
    cudrv_status status = signature ? kernel_list_params(signature, params, capacity, count, error)
                                    : CUDRV_ERR_OUT_OF_RANGE;
    object_release(&self->base);
    return status;
}
