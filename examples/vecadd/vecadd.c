/* Adds two vectors on the first GPU, or on the CPU when there is none. */
#include "vecadd_ptx.h" /* kernels/vecadd.ptx, from cudrv_embed_ptx() */

#include <cudrv.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000000 };
static float a[COUNT], b[COUNT], sum[COUNT];
static cudrv_error error;

static void check(cudrv_status status) {
    if (status == CUDRV_OK) return;
    fprintf(stderr, "%s: %s\n", cudrv_status_name(status), error.message);
    exit(EXIT_FAILURE);
}

static void print_device(cudrv_context context) {
    int32_t device;
    cudrv_device_info info;
    cudrv_error reason;
    check(cudrv_context_device(context, &device, &error));
    check(cudrv_device_describe(device, &info, &error));
    check(cudrv_context_fallback_reason(context, &reason, &error));
    printf("Device: %s\n", info.name);
    if (reason.status != CUDRV_OK) printf("Fallback reason: %s\n", reason.message);
}

static cudrv_buffer upload(cudrv_context context, const float *values) {
    cudrv_buffer buffer;
    check(cudrv_buffer_create(context, COUNT * sizeof *values, 0, &buffer, &error));
    check(cudrv_buffer_write(buffer, 0, values, COUNT * sizeof *values, &error));
    return buffer;
}

int main(void) {
    for (int i = 0; i < COUNT; i++) a[i] = (float)(i + 1), b[i] = 10 * a[i];

    cudrv_context context;
    cudrv_module module;
    cudrv_kernel kernel;
    check(cudrv_context_create(0, CUDRV_CPU_FALLBACK, &context, &error));
    print_device(context);
    check(cudrv_module_load(context, vecadd_ptx, vecadd_ptx_size, &module, &error));
    check(cudrv_module_kernel(module, "vecadd", &kernel, &error));

    cudrv_buffer result = upload(context, sum);
    cudrv_arg args[] = {cudrv_arg_buffer(upload(context, a)), cudrv_arg_buffer(upload(context, b)),
                        cudrv_arg_buffer(result), cudrv_arg_u32(COUNT)};
    cudrv_launch_config shape = cudrv_launch_1d(COUNT, 256);
    check(cudrv_launch(kernel, &shape, args, 4, &error));
    check(cudrv_buffer_read(result, 0, sum, sizeof sum, &error)); /* waits for the kernel */
    check(cudrv_context_destroy(context, &error));                /* and all that is in it */

    printf("[%g, %g, %g, %g] + [%g, %g, %g, %g] = [%g, %g, %g, %g]\n", a[0], a[1], a[2], a[3], b[0],
           b[1], b[2], b[3], sum[0], sum[1], sum[2], sum[3]);
    int correct = 0;
    for (int i = 0; i < COUNT; i++) correct += sum[i] == a[i] + b[i];
    printf("%d of %d elements are correct\n", correct, COUNT);
    return correct == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
