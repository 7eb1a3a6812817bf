#include "cpu/device/transfer.h"

#include "cpu/device/context.h"

#include <stdlib.h>

typedef struct {
    operation base;
    CUcontext context;
    transfer request;
    uint8_t staged[];
} queued_transfer;

static bool is_valid(CUcontext context, const transfer *request) {
    if (request->kind != TRANSFER_FILL && !request->source && !request->target) return false;
    memory_region region;
    return memory_map_peek(&context->memory, request->address, &region) &&
           request->size <= region.size - (request->address - region.address);
}

static void move_bytes(const transfer *request, uint8_t *storage) {
    switch (request->kind) {
    case TRANSFER_UPLOAD: memcpy(storage, request->source, request->size); break;
    case TRANSFER_DOWNLOAD: memcpy(request->target, storage, request->size); break;
    case TRANSFER_FILL: memset(storage, request->fill, request->size); break;
    }
}

/* The range was valid when it was queued, so either it still is, or its memory has gone. */
static void carry_out(CUcontext context, const transfer *request) {
    if (cpu_fault(context)) return;
    memory_user user;
    device_memory memory = memory_use_begin(&context->memory, &user);
    memory_region region;
    if (memory.find(memory.self, request->address, &region))
        move_bytes(request, region.host + (request->address - region.address));
    else
        cpu_raise_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS, "a queued copy's buffer was freed");
    memory_use_end(&user);
}

/* The driver may block on pageable memory. Doing so spares a staging copy and a hand-off. */
static CUresult transfer_in_turn(CUcontext context, const transfer *request, CUstream stream) {
    operation turn;
    scheduler_begin_turn(stream, &turn);
    carry_out(context, request);
    scheduler_end_turn(stream);
    return cpu_fault(context);
}

static void run_queued(operation *self, block_runner *engine) {
    (void)engine;
    const queued_transfer *queued = (const queued_transfer *)self;
    carry_out(queued->context, &queued->request);
}

static CUresult transfer_later(CUcontext context, const transfer *request, CUstream stream) {
    size_t staged_size = request->kind == TRANSFER_UPLOAD ? request->size : 0;
    queued_transfer *queued = malloc(sizeof *queued + staged_size);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = (queued_transfer){{.run = run_queued}, context, *request};
    if (staged_size) queued->request.source = memcpy(queued->staged, request->source, staged_size);
    if (scheduler_submit(stream, &queued->base)) return CUDA_SUCCESS;
    free(queued);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cpu_transfer(const transfer *request, CUstream stream) {
    CUcontext context;
    CUresult result = cpu_healthy_context(&context);
    if (!result) result = cpu_resolve_stream(context, &stream);
    if (result || request->size == 0) return result;
    if (!is_valid(context, request)) return CUDA_ERROR_INVALID_VALUE;
    return cpu_personality.unkind ? transfer_later(context, request, stream)
                                  : transfer_in_turn(context, request, stream);
}

CUresult cpu_cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size,
                               CUstream stream) {
    return cpu_transfer(&(transfer){TRANSFER_UPLOAD, target, size, .source = source}, stream);
}

CUresult cpu_cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream) {
    return cpu_transfer(&(transfer){TRANSFER_DOWNLOAD, source, size, .target = target}, stream);
}
