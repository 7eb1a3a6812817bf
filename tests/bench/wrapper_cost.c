/* Times cudrv on device 0, and the Driver API calls that do the same work. Prints nanoseconds for
 * each operation; run_wrapper.py makes ratios of them.
 *
 * usage: wrapper_cost launch|stream-launch|raw-launch|copy|raw-copy COUNT [OTHER_HANDLES] */
#include <cudrv.h>
#include <cudrv_driver.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ITEMS = 256, COPY_BYTES = 64 << 20 };

static const char ptx[] = ".version 6.0\n.target sm_52\n.address_size 64\n"
                          ".visible .entry four(.param .u64 a, .param .u64 b, .param .u64 c,\n"
                          "                     .param .u32 n) { ret; }\n";

static cudrv_error error;
static cudrv_context context;
static cudrv_kernel kernel;
static cudrv_stream stream;
static cudrv_buffer buffers[3];

static struct {
    const cudrv_driver_table *driver;
    void *stream;
    CUfunction kernel;
    uint64_t addresses[3];
} raw;

static void check(cudrv_status status) {
    if (status == CUDRV_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static void check_raw(CUresult result) {
    if (result == 0) return;
    fprintf(stderr, "the driver gives CUresult %u\n", result);
    exit(1);
}

static void launch_on(cudrv_stream on, uint64_t count) {
    cudrv_launch_config config = cudrv_launch_1d(ITEMS, ITEMS);
    config.stream = on;
    const cudrv_arg args[] = {cudrv_arg_buffer(buffers[0]), cudrv_arg_buffer(buffers[1]),
                              cudrv_arg_buffer(buffers[2]), cudrv_arg_u32(ITEMS)};
    while (count--) check(cudrv_launch(kernel, &config, args, 4, &error));
}

static void launch(uint64_t count) {
    launch_on((cudrv_stream){0}, count);
}

static void stream_launch(uint64_t count) {
    launch_on(stream, count);
}

static void raw_launch(uint64_t count) {
    uint32_t items = ITEMS;
    void *params[] = {&raw.addresses[0], &raw.addresses[1], &raw.addresses[2], &items};
    while (count--)
        check_raw(raw.driver->cuLaunchKernel(raw.kernel, 1, 1, 1, ITEMS, 1, 1, 0, raw.stream,
                                             params, NULL));
}

static void copy(uint64_t count) {
    while (count--)
        check(cudrv_buffer_copy(buffers[1], 0, buffers[0], 0, COPY_BYTES, stream, &error));
}

static void raw_copy(uint64_t count) {
    while (count--)
        check_raw(
            raw.driver->cuMemcpyAsync(raw.addresses[1], raw.addresses[0], COPY_BYTES, raw.stream));
}

/* For a copy, the first buffer is pinned. */
static void set_up(int copies, uint64_t other_handles) {
    cudrv_module module;
    check(cudrv_context_create(0, 0, &context, &error));
    check(cudrv_stream_create(context, 0, 0, &stream, &error));
    check(cudrv_module_load(context, ptx, sizeof ptx - 1, &module, &error));
    check(cudrv_module_kernel(module, "four", &kernel, &error));
    for (int i = 0; i < 3; i++) {
        uint32_t flags = copies && i == 0 ? CUDRV_BUFFER_PINNED : 0;
        check(cudrv_buffer_create(context, COPY_BYTES, flags, &buffers[i], &error));
        for (uint64_t made = 0; made < other_handles / 3; made++)
            check(cudrv_buffer_view(buffers[i], 0, 1, &(cudrv_buffer){0}, &error));
    }
}

/* The context stays current, as in a program that uses the Driver API alone. */
static void set_up_raw(void) {
    void *handle;
    CUmodule module;
    check(cudrv_context_driver(context, &raw.driver, &error));
    check(cudrv_context_raw(context, &handle, &error));
    check(cudrv_stream_raw(stream, &raw.stream, &error));
    for (int i = 0; i < 3; i++) check(cudrv_buffer_raw(buffers[i], &raw.addresses[i], &error));
    check_raw(raw.driver->cuCtxPushCurrent_v2(handle));
    check_raw(raw.driver->cuModuleLoadData(&module, ptx));
    check_raw(raw.driver->cuModuleGetFunction(&raw.kernel, module, "four"));
}

static double nanoseconds_for(void (*work)(uint64_t), uint64_t count) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    work(count);
    check(cudrv_context_sync(context, &error));
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*work)(uint64_t);
    } modes[] = {{"launch", launch},
                 {"stream-launch", stream_launch},
                 {"raw-launch", raw_launch},
                 {"copy", copy},
                 {"raw-copy", raw_copy}};
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    for (size_t i = 0; count != 0 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0) continue;
        set_up(strstr(argv[1], "copy") != NULL, argc > 3 ? strtoull(argv[3], NULL, 10) : 0);
        if (strstr(argv[1], "raw")) set_up_raw();
        nanoseconds_for(modes[i].work, 3); /* the first calls load and bind */
        printf("%.2f\n", nanoseconds_for(modes[i].work, count) / (double)count);
        return 0;
    }
    fprintf(stderr, "usage: wrapper_cost MODE COUNT [OTHER_HANDLES]\n");
    return 2;
}
