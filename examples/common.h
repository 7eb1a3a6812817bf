/* What the pipeline and crossover examples share. */
#pragma once

#include "scramble_ptx.h" /* kernels/scramble.ptx, from cudrv_embed_ptx() */

#include <cudrv.h>
#include <stdio.h>
#include <stdlib.h>

static cudrv_error error;

static inline void check(cudrv_status status) {
    if (status == CUDRV_OK) return;
    fprintf(stderr, "%s: %s\n", cudrv_status_name(status), error.message);
    exit(EXIT_FAILURE);
}

/* The program's one optional argument, a number from 1 to 2^28. */
static inline uint32_t count_argument(int argc, char **argv, const char *name, uint32_t usual) {
    if (argc < 2) return usual;
    char *end;
    long count = strtol(argv[1], &end, 10);
    if (argc == 2 && *end == '\0' && count >= 1 && count <= 1L << 28) return (uint32_t)count;
    fprintf(stderr, "usage: %s [%s], a number from 1 to %ld\n", argv[0], name, 1L << 28);
    exit(EXIT_FAILURE);
}

/* What the kernel makes of one word. */
static inline uint32_t scramble(uint32_t word) {
    for (int round = 0; round < 32; round++) word = (word ^ word >> 15) * 0x2C1B3C6D + 1;
    return word;
}

static inline cudrv_kernel load_scramble(cudrv_context context) {
    cudrv_module module;
    cudrv_kernel kernel;
    check(cudrv_module_load(context, scramble_ptx, scramble_ptx_size, &module, &error));
    check(cudrv_module_kernel(module, "scramble", &kernel, &error));
    return kernel;
}

static inline void launch_scramble(cudrv_kernel kernel, cudrv_buffer words, uint32_t count,
                                   cudrv_stream stream) {
    cudrv_arg args[] = {cudrv_arg_buffer(words), cudrv_arg_u32(count)};
    cudrv_launch_config config = cudrv_launch_1d(count, 256);
    config.stream = stream;
    check(cudrv_launch(kernel, &config, args, 2, &error));
}
