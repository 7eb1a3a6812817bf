#include "api/arguments.h"

#include <inttypes.h>
#include <stdlib.h>

/* Why an argument is refused. Words are put to it apart from the checks, which every launch
 * pays for. */
typedef enum {
    FITS,
    UNKNOWN_KIND,
    IMPOSSIBLE_SIZE,
    MISMATCH,
    NULL_BYTES,
    UNUSABLE_BUFFER,
    OFFSET_PAST_END
} argument_verdict;

/* ---- Messages ----------------------------------------------------------- */

static const char *const argument_kinds[] = {[CUDRV_ARG_BUFFER] = "a buffer's address",
                                             [CUDRV_ARG_INT] = "an integer",
                                             [CUDRV_ARG_FLOAT] = "a float",
                                             [CUDRV_ARG_BYTES] = "a value"};
static const char *const param_kinds[] = {[CUDRV_PARAM_BYTES] = "a value",
                                          [CUDRV_PARAM_INT] = "an integer",
                                          [CUDRV_PARAM_FLOAT] = "a float"};

static void add_param(cudrv_error *error, const ptx_param *param) {
    error_add(error, "%s (.%s, %u byte%s)", param->name, param->type, param->size,
              param->size == 1 ? "" : "s");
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

/* Acquiring it in full gives the reason, unless the handle is good in another context. */
static cudrv_status explain_unusable_buffer(uint64_t id, cudrv_error *error) {
    object *foreign = object_acquire(id, HANDLE_BUFFER, error);
    if (!foreign) return CUDRV_ERR_INVALID_HANDLE;
    object_release(foreign);
    return fail(error, CUDRV_ERR_INVALID_ARGUMENT, "the buffer belongs to another context");
}

static cudrv_status explain(argument_verdict verdict, const ptx_param *param, const cudrv_arg *arg,
                            const bound_arguments *bound, cudrv_error *error) {
    const cudrv_status invalid = CUDRV_ERR_INVALID_ARGUMENT;
    switch (verdict) {
    case IMPOSSIBLE_SIZE:
        return fail(error, invalid, "the size of %s is %s2, 4 or 8, not %" PRIu64,
                    argument_kinds[arg->kind], arg->kind == CUDRV_ARG_INT ? "1, " : "", arg->extra);
    case MISMATCH:
        return fail(error, invalid,
                    "%s of size %" PRIu64 " was given where %s of size %u is needed",
                    argument_kinds[arg->kind], arg->kind == CUDRV_ARG_BUFFER ? 8 : arg->extra,
                    param_kinds[param->kind], param->size);
    case NULL_BYTES: return fail(error, invalid, "the address of the bytes is null");
    case UNUSABLE_BUFFER: return explain_unusable_buffer(arg->value, error);
    case OFFSET_PAST_END:
        return fail(error, CUDRV_ERR_OUT_OF_RANGE,
                    "offset %" PRIu64 " is past the end of a buffer of %" PRIu64 " bytes",
                    arg->extra, bound->held_end[-1].memory->size);
    default:
        return fail(error, invalid, "kind %" PRIu64 " is unknown, as CUDRV_ARG_* run from 1 to 4",
                    arg->kind);
    }
}

/* ---- Checks ------------------------------------------------------------- */

static argument_verdict bind_buffer(const context *owner, const ptx_param *param,
                                    const cudrv_arg *arg, bound_arguments *bound, void **pointer) {
    if (param->size != sizeof(CUdeviceptr) || param->kind == CUDRV_PARAM_FLOAT) return MISMATCH;
    buffer *memory = (buffer *)handle_acquire(arg->value, HANDLE_BUFFER);
    if (!memory) return UNUSABLE_BUFFER;
    held_buffer *held = bound->held_end++;
    *held = (held_buffer){memory->address + arg->extra, memory};
    *pointer = &held->address;
    if (memory->ticket) bound->has_pooled = true;
    if (memory->base.context != owner) return UNUSABLE_BUFFER;
    return arg->extra <= memory->size ? FITS : OFFSET_PAST_END;
}

static argument_verdict bind_number(const ptx_param *param, const cudrv_arg *arg, void **pointer) {
    bool integer = arg->kind == CUDRV_ARG_INT;
    uint64_t size = arg->extra;
    if (size != 4 && size != 8 && size != 2 && (size != 1 || !integer)) return IMPOSSIBLE_SIZE;
    /* Every host that CUDA runs on is little-endian, so the low bytes come first. */
    *pointer = (void *)&arg->value;
    uint32_t opposite = integer ? CUDRV_PARAM_FLOAT : CUDRV_PARAM_INT;
    return size == param->size && param->kind != opposite ? FITS : MISMATCH;
}

static argument_verdict bind_one(const context *owner, const ptx_param *param, const cudrv_arg *arg,
                                 bound_arguments *bound, void **pointer) {
    if (arg->kind == CUDRV_ARG_BUFFER) return bind_buffer(owner, param, arg, bound, pointer);
    if (arg->kind == CUDRV_ARG_INT || arg->kind == CUDRV_ARG_FLOAT)
        return bind_number(param, arg, pointer);
    if (arg->kind != CUDRV_ARG_BYTES) return UNKNOWN_KIND;
    if (arg->extra != param->size) return MISMATCH;
    *pointer = (void *)(uintptr_t)arg->value;
    return *pointer ? FITS : NULL_BYTES;
}

static bool make_room(bound_arguments *bound, uint32_t count) {
    bound->held = bound->inline_held;
    bound->pointers = bound->inline_pointers;
    if (count > INLINE_ARGUMENTS) {
        bound->held = calloc(count, sizeof(held_buffer) + sizeof(void *));
        if (!bound->held) return false;
        bound->pointers = (void **)(bound->held + count);
    }
    bound->held_end = bound->held;
    bound->has_pooled = false;
    return true;
}

cudrv_status arguments_bind(const kernel *target, const cudrv_arg *args, uint32_t count,
                            bound_arguments *out, cudrv_error *error) {
    const ptx_signature *signature = target->signature;
    if (count != signature->params.count) return refuse_count(signature, count, error);
    if (!args && count != 0) return fail_null(error, "args");
    if (!make_room(out, count)) return fail_host_memory(error, "a launch's arguments");

    const context *owner = target->base.context;
    const ptx_param *params = signature->params.items;
    void **pointers = out->pointers;
    for (uint32_t i = 0; i < count; i++) {
        argument_verdict verdict = bind_one(owner, &params[i], &args[i], out, &pointers[i]);
        if (verdict == FITS) continue;
        cudrv_status status = explain(verdict, &params[i], &args[i], out, error);
        error_add(error, ": argument %u of kernel \"%s\", for parameter ", i, signature->name);
        add_param(error, &params[i]);
        arguments_release(out);
        return status;
    }
    return CUDRV_OK;
}

void arguments_release(bound_arguments *bound) {
    for (held_buffer *held = bound->held; held != bound->held_end; held++)
        object_release(&held->memory->base);
    if (bound->held != bound->inline_held) free(bound->held);
}
