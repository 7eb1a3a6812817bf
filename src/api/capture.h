/* A stream's capture in progress, and the buffers and kernels that its work uses. */
#pragma once

#include "api/stream.h"

/* The objects are held until the capture ends, so that the driver never sees them freed. */
struct capture {
    object **used;
    size_t count, capacity;
};

/* With the stream's capture lock held. Returns false when out of memory. */
bool capture_note(capture *self, object *used);

/* Ends the capture of a destroyed stream, and makes no graph. */
void capture_drop(stream *capturing);
