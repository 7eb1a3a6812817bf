/* Whatever loads also runs, or faults, without hurting the host. */
#include "fuzz/target.h"

enum { MOST_PARAMS = 16, BUFFER_WORDS = 4096, TIME_LIMIT_MS = 20 };

static const uint32_t blocks[][3] = {{1, 1, 1}, {32, 1, 1}, {70, 1, 1}, {16, 4, 1}, {3, 5, 4}};
static const uint32_t *block;

/* Small numbers, so that indices read from it mostly stay in bounds. */
static cudrv_arg buffer_argument(cudrv_context context) {
    static uint32_t words[BUFFER_WORDS];
    for (uint32_t i = 0; i < BUFFER_WORDS; i++) words[i] = i * 7 % 61;
    cudrv_buffer buffer = {0};
    if (cudrv_buffer_create(context, sizeof words, 0, &buffer, NULL) != CUDRV_OK)
        return cudrv_arg_null();
    cudrv_buffer_write(buffer, 0, words, sizeof words, NULL);
    return cudrv_arg_buffer(buffer);
}

static void run(cudrv_context context, cudrv_kernel kernel) {
    static const uint8_t small_number[1 << 15] = {40};
    const uint32_t outcomes = ALLOWED(CUDRV_ERR_KERNEL_FAULT) | ALLOWED(CUDRV_ERR_OUT_OF_MEMORY) |
                              ALLOWED(CUDRV_ERR_INVALID_ARGUMENT) |
                              ALLOWED(CUDRV_ERR_INVALID_MODULE);
    cudrv_error error;
    cudrv_param params[MOST_PARAMS];
    cudrv_arg args[MOST_PARAMS];
    uint32_t count = 0;
    expect(cudrv_kernel_params(kernel, params, MOST_PARAMS, &count, &error), &error, outcomes);
    if (count > MOST_PARAMS) return;
    for (uint32_t i = 0; i < count; i++) {
        bool is_pointer = params[i].size == 8 && params[i].kind != CUDRV_PARAM_FLOAT;
        args[i] =
            is_pointer ? buffer_argument(context) : cudrv_arg_bytes(small_number, params[i].size);
    }
    cudrv_launch_config config = {
        .grid = {2}, .block = {block[0], block[1], block[2]}, .shared_bytes = 1000};
    expect(cudrv_context_set_time_limit(context, TIME_LIMIT_MS, &error), &error, outcomes);
    expect(cudrv_launch(kernel, &config, args, count, &error), &error, outcomes);
    expect(cudrv_context_sync(context, &error), &error, outcomes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    block = blocks[size % (sizeof blocks / sizeof *blocks)];
    with_kernels(data, size, run);
    return 0;
}
