/* Turns a file as people save it into the text that a driver accepts. */
#pragma once

#include "base/error.h"

enum { PTX_MAX_BYTES = 256 << 20 };

/* On success *out is NUL-terminated ASCII with LF line ends, which the caller frees.
 * Lines and columns are those of the image. Anything that is not PTX text (UTF-16,
 * CUDA source, a cubin) gets a message that says what it is. */
cudrv_status ptx_clean(const void *image, uint64_t size, char **out, cudrv_error *error);
