#include "api/arguments.h"

#include <inttypes.h>
#include <stdlib.h>

/* One argument beside its parameter. */
typedef struct {
    const kernel *target;
    const ptx_param *param;
    const cudrv_arg *arg;
} pairing;

static void add_param(cudrv_error *error, const ptx_param *param) {
    error_add(error, "%s (.%s, %u byte%s)", param->name, param->type, param->size,
              param->size == 1 ? "" : "s");
}

/* Ends a message that has given the cause. */
static cudrv_status locate(const pairing *pair, cudrv_status status, cudrv_error *error) {
    const ptx_signature *signature = pair->target->signature;
    uint32_t index = (uint32_t)(pair->param - signature->params.items);
    error_add(error, ": argument %u of kernel \"%s\", for parameter ", index, signature->name);
    add_param(error, pair->param);
    return status;
}

static cudrv_status refuse_count(const ptx_signature *signature, uint32_t count,
                                 cudrv_error *error) {
    uint32_t wanted = signature->params.count;
    fail(error, CUDRV_ERR_INVALID_ARGUMENT, "%u argument%s given, but kernel \"%s\" takes %u",
         count, count == 1 ? " was" : "s were", signature->name, wanted);
    for (uint32_t i = 0; i < wanted; i++) {
        error_add(error, i == 0 ? ": " : ", ");
        add_param(error, &signature->params.items[i]);
    }
    return CUDRV_ERR_INVALID_ARGUMENT;
}

static const char *const kind_names[] = {
    [CUDRV_ARG_BUFFER] = "a buffer's address",
    [CUDRV_ARG_INT] = "an integer",
    [CUDRV_ARG_FLOAT] = "a float",
    [CUDRV_ARG_BYTES] = "a value",
};

static cudrv_status refuse_fit(const pairing *pair, uint64_t size, cudrv_error *error) {
    static const char *const param_names[] = {[CUDRV_PARAM_BYTES] = "a value",
                                              [CUDRV_PARAM_INT] = "an integer",
                                              [CUDRV_PARAM_FLOAT] = "a float"};
    fail(error, CUDRV_ERR_INVALID_ARGUMENT,
         "%s of size %" PRIu64 " was given where %s of size %u is needed",
         kind_names[pair->arg->kind], size, param_names[pair->param->kind], pair->param->size);
    return locate(pair, CUDRV_ERR_INVALID_ARGUMENT, error);
}

static cudrv_status refuse_buffer(const pairing *pair, cudrv_error *error) {
    /* Acquiring it in full gives the reason, unless the handle is good in another context. */
    object *foreign = object_acquire(pair->arg->value, HANDLE_BUFFER, error);
    if (!foreign) return locate(pair, CUDRV_ERR_INVALID_HANDLE, error);
    object_release(foreign);
    fail(error, CUDRV_ERR_INVALID_ARGUMENT, "the buffer belongs to another context");
    return locate(pair, CUDRV_ERR_INVALID_ARGUMENT, error);
}

static cudrv_status bind_buffer(const pairing *pair, bound_arguments *bound, void **pointer,
                                cudrv_error *error) {
    if (pair->param->size != sizeof(CUdeviceptr) || pair->param->kind == CUDRV_PARAM_FLOAT)
        return refuse_fit(pair, sizeof(CUdeviceptr), error);
    buffer *memory = (buffer *)handle_acquire(pair->arg->value, HANDLE_BUFFER);
    if (!memory) return refuse_buffer(pair, error);

    uint64_t offset = pair->arg->extra;
    held_buffer *held = &bound->held[bound->held_count++];
    *held = (held_buffer){memory->address + offset, &memory->base};
    *pointer = &held->address;
    if (memory->base.context != pair->target->base.context) return refuse_buffer(pair, error);
    if (offset <= memory->size) return CUDRV_OK;
    fail(error, CUDRV_ERR_OUT_OF_RANGE,
         "offset %" PRIu64 " is past the end of a buffer of %" PRIu64 " bytes", offset,
         memory->size);
    return locate(pair, CUDRV_ERR_OUT_OF_RANGE, error);
}

static cudrv_status bind_number(const pairing *pair, void **pointer, cudrv_error *error) {
    bool integer = pair->arg->kind == CUDRV_ARG_INT;
    uint64_t size = pair->arg->extra;
    if (size != 8 && size != 4 && size != 2 && (size != 1 || !integer)) {
        fail(error, CUDRV_ERR_INVALID_ARGUMENT, "the size of %s is %s2, 4 or 8, not %" PRIu64,
             kind_names[pair->arg->kind], integer ? "1, " : "", size);
        return locate(pair, CUDRV_ERR_INVALID_ARGUMENT, error);
    }
    uint32_t opposite = integer ? CUDRV_PARAM_FLOAT : CUDRV_PARAM_INT;
    if (size != pair->param->size || pair->param->kind == opposite)
        return refuse_fit(pair, size, error);
    /* Every host that CUDA runs on is little-endian, so the low bytes come first. */
    *pointer = (void *)&pair->arg->value;
    return CUDRV_OK;
}

static cudrv_status bind_bytes(const pairing *pair, void **pointer, cudrv_error *error) {
    if (pair->arg->extra != pair->param->size) return refuse_fit(pair, pair->arg->extra, error);
    *pointer = (void *)(uintptr_t)pair->arg->value;
    if (*pointer) return CUDRV_OK;
    fail(error, CUDRV_ERR_INVALID_ARGUMENT, "the address of the bytes is null");
    return locate(pair, CUDRV_ERR_INVALID_ARGUMENT, error);
}

static cudrv_status bind_one(const pairing *pair, bound_arguments *bound, void **pointer,
                             cudrv_error *error) {
    switch (pair->arg->kind) {
    case CUDRV_ARG_BUFFER: return bind_buffer(pair, bound, pointer, error);
    case CUDRV_ARG_INT:
    case CUDRV_ARG_FLOAT: return bind_number(pair, pointer, error);
    case CUDRV_ARG_BYTES: return bind_bytes(pair, pointer, error);
    default:
        fail(error, CUDRV_ERR_INVALID_ARGUMENT,
             "kind %" PRIu64 " is unknown, as CUDRV_ARG_* run from 1 to 4", pair->arg->kind);
        return locate(pair, CUDRV_ERR_INVALID_ARGUMENT, error);
    }
}

static bool make_room(bound_arguments *bound, uint32_t count) {
    bound->held_count = 0;
    bound->held = bound->inline_held;
    bound->pointers = bound->inline_pointers;
    if (count <= INLINE_ARGUMENTS) return true;
    bound->held = calloc(count, sizeof(held_buffer) + sizeof(void *));
    if (bound->held) bound->pointers = (void **)(bound->held + count);
    return bound->held != NULL;
}

cudrv_status arguments_bind(const kernel *target, const cudrv_arg *args, uint32_t count,
                            bound_arguments *out, cudrv_error *error) {
    const ptx_signature *signature = target->signature;
    if (count != signature->params.count) return refuse_count(signature, count, error);
    if (!args && count != 0) return fail_null(error, "args");
    if (!make_room(out, count)) return fail_host_memory(error, "a launch's arguments");
    for (uint32_t i = 0; i < count; i++) {
        pairing pair = {target, &signature->params.items[i], &args[i]};
        cudrv_status status = bind_one(&pair, out, &out->pointers[i], error);
        if (status == CUDRV_OK) continue;
        arguments_release(out);
        return status;
    }
    return CUDRV_OK;
}

void arguments_release(bound_arguments *bound) {
    for (uint32_t i = 0; i < bound->held_count; i++) object_release(bound->held[i].buffer);
    if (bound->held != bound->inline_held) free(bound->held);
}
