/* Finds the batch size from which each device beats a plain loop, with the transfers included.
 * Usage: crossover [LARGEST] */
#include "../common.h"

#ifdef _WIN32
#include <windows.h>

static double seconds(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}
#else
#include <time.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
#endif

static uint32_t *input, *from_loop, *from_device;
static cudrv_kernel kernel;
static cudrv_buffer buffer;

static void run_loop(uint32_t count) {
    for (uint32_t i = 0; i < count; i++) from_loop[i] = scramble(input[i]);
}

static void run_device(uint32_t count) {
    check(cudrv_buffer_write(buffer, 0, input, count * sizeof *input, &error));
    launch_scramble(kernel, buffer, count, (cudrv_stream){0});
    check(cudrv_buffer_read(buffer, 0, from_device, count * sizeof *input, &error));
}

/* The best of a few runs leaves out the warm-up, and other programs' noise. */
static double microseconds(void (*run)(uint32_t), uint32_t count) {
    double best = 0;
    for (int attempt = 0; attempt < 7; attempt++) {
        double start = seconds();
        run(count);
        double taken = seconds() - start;
        if (attempt == 0 || taken < best) best = taken;
    }
    return best * 1e6;
}

/* Returns the smallest batch from which the device always won, or 0. */
static uint32_t find_crossover(uint32_t largest) {
    uint32_t crossover = 0;
    printf("%10s %12s %12s\n", "batch", "loop, us", "device, us");
    for (uint32_t count = 1; count <= largest; count *= 4) {
        double loop = microseconds(run_loop, count), device = microseconds(run_device, count);
        if (memcmp(from_loop, from_device, count * sizeof *input) != 0) {
            fprintf(stderr, "the device's results are wrong\n");
            exit(EXIT_FAILURE);
        }
        printf("%10u %12.1f %12.1f\n", count, loop, device);
        crossover = device >= loop ? 0 : crossover ? crossover : count;
    }
    return crossover;
}

static void measure(int32_t device, uint32_t largest) {
    cudrv_context context;
    cudrv_device_info info;
    if (cudrv_context_create(device, 0, &context, &error) != CUDRV_OK) {
        printf("Device %d is not available: %s\n", device, error.message);
        return;
    }
    check(cudrv_device_describe(device, &info, &error));
    check(cudrv_buffer_create(context, largest * sizeof *input, 0, &buffer, &error));
    kernel = load_scramble(context);
    uint32_t crossover = find_crossover(largest);
    if (crossover)
        printf("%s beats the loop from a batch of %u\n\n", info.name, crossover);
    else
        printf("%s does not beat the loop, up to a batch of %u\n\n", info.name, largest);
    check(cudrv_context_destroy(context, &error));
}

int main(int argc, char **argv) {
    uint32_t largest = count_argument(argc, argv, "LARGEST", 1 << 22);
    input = calloc(largest, 3 * sizeof *input);
    if (!input) {
        perror("crossover");
        return EXIT_FAILURE;
    }
    from_loop = input + largest;
    from_device = from_loop + largest;
    for (uint32_t i = 0; i < largest; i++) input[i] = i;

    int32_t gpus;
    if (cudrv_device_count(&gpus, &error) != CUDRV_OK) printf("No GPU: %s\n\n", error.message);
    for (int32_t device = CUDRV_DEVICE_CPU; device < gpus; device++) measure(device, largest);
    free(input);
    return EXIT_SUCCESS;
}
