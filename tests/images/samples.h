/* The cubins and fatbins in data/, which data/rebuild.sh makes. */
#pragma once

#include "support/support.h"

/* It lasts until the next call, and may be changed. */
typedef struct {
    uint8_t *bytes;
    size_t size;
} sample;

sample read_sample(const char *name);

/* Offsets in a fatbin, whose first entry follows its 16-byte header. */
enum { FIRST_ENTRY = 16, FIRST_CONTENTS = FIRST_ENTRY + 64 };

/* Reads or writes a little-endian field. */
uint64_t field_at(sample file, size_t offset, size_t size);
void set_field(sample file, size_t offset, size_t size, uint64_t value);

/* Loads from a copy of just that size, which is freed at once, so that a sanitizer sees any
 * other use. The message is in test_error. */
cudrv_status load_copy(cudrv_context context, const void *bytes, size_t size, cudrv_module *out);

/* Runs the kernels of sample.cu, and checks their results. */
void assert_sample_runs(cudrv_context context, cudrv_module module);

/* Skips the test, saying why, on a host without libzstd. */
void skip_without_zstd(void);
