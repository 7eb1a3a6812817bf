/* Turns a file as people save it into the text that a compiler accepts. */
#pragma once

#include "base/error.h"

enum { IMAGE_MAX_BYTES = 256 << 20 };

/* Fails for a size past that limit. `noun` is what messages call the input. */
cudrv_status refuse_too_large(const char *noun, uint64_t size, cudrv_error *error);

/* On success *out is NUL-terminated ASCII with LF line ends, which the caller frees.
 * Lines and columns are those of the image. Text that is not PTX (UTF-16, CUDA source)
 * gets a message that says what it is. */
cudrv_status ptx_clean(const void *image, uint64_t size, char **out, cudrv_error *error);

/* The same for CUDA source, except that bytes beyond ASCII stay. */
cudrv_status source_clean(const void *source, uint64_t size, char **out, cudrv_error *error);
