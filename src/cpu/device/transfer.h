/* Copies between the host and the device, and fills. */
#pragma once

#include "driver/cuda_abi.h"

#include <stdint.h>

typedef enum { TRANSFER_UPLOAD, TRANSFER_DOWNLOAD, TRANSFER_FILL } transfer_kind;

typedef struct {
    transfer_kind kind;
    CUdeviceptr address;
    size_t size;
    const void *source; /* of an upload */
    void *target;       /* of a download */
    uint8_t fill;
} transfer;

/* Checks a transfer against the current context, and orders it on the stream. An upload's
 * source has been read by the time that this returns. */
CUresult cpu_transfer(const transfer *request, CUstream stream);
