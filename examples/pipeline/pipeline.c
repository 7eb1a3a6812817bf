/* Streams chunks of data through a device. With two buffers, one chunk is made and copied while
 * the kernel works on the other. Usage: pipeline [CHUNKS] */
#include "../common.h"

enum { WORDS = 1 << 18, BYTES = WORDS * sizeof(uint32_t) }; /* of a chunk */

/* The room for one chunk, and the events that pass it from stage to stage. */
typedef struct {
    cudrv_buffer pinned, device;
    uint32_t *words; /* `pinned`, as the host sees it */
    cudrv_event uploaded, computed, downloaded;
} slot;

static cudrv_context context;
static cudrv_kernel kernel;
static cudrv_stream uploads, kernels, downloads;
static slot slots[2];

static void open_slot(slot *self) {
    check(cudrv_buffer_create(context, BYTES, CUDRV_BUFFER_PINNED, &self->pinned, &error));
    check(cudrv_buffer_host_address(self->pinned, (void **)&self->words, &error));
    check(cudrv_buffer_create(context, BYTES, 0, &self->device, &error));
    check(cudrv_event_create(context, CUDRV_EVENT_NO_TIMING, &self->uploaded, &error));
    check(cudrv_event_create(context, CUDRV_EVENT_NO_TIMING, &self->computed, &error));
    check(cudrv_event_create(context, CUDRV_EVENT_NO_TIMING, &self->downloaded, &error));
}

/* Makes a chunk and queues its three stages. Nothing here waits. */
static void submit(slot *self, uint32_t chunk) {
    for (uint32_t i = 0; i < WORDS; i++) self->words[i] = chunk * WORDS + i;

    check(cudrv_buffer_copy(self->device, 0, self->pinned, 0, BYTES, uploads, &error));
    check(cudrv_event_record(self->uploaded, uploads, &error));

    check(cudrv_stream_wait_event(kernels, self->uploaded, &error));
    launch_scramble(kernel, self->device, WORDS, kernels);
    check(cudrv_event_record(self->computed, kernels, &error));

    check(cudrv_stream_wait_event(downloads, self->computed, &error));
    check(cudrv_buffer_copy(self->pinned, 0, self->device, 0, BYTES, downloads, &error));
    check(cudrv_event_record(self->downloaded, downloads, &error));
}

/* Waits for the slot's chunk, and adds up its results. The slot is then free again. */
static uint64_t collect(const slot *self) {
    check(cudrv_event_sync(self->downloaded, &error));
    uint64_t sum = 0;
    for (uint32_t i = 0; i < WORDS; i++) sum += self->words[i];
    return sum;
}

static uint64_t run(uint32_t chunks, uint32_t depth) {
    uint64_t sum = 0;
    for (uint32_t step = 0; step < chunks + depth; step++) {
        if (step >= depth) sum += collect(&slots[step % depth]);
        if (step < chunks) submit(&slots[step % depth], step);
    }
    return sum;
}

static uint64_t run_timed(const char *title, uint32_t chunks, uint32_t depth) {
    cudrv_event start, end;
    int64_t nanoseconds;
    check(cudrv_event_create(context, 0, &start, &error));
    check(cudrv_event_create(context, 0, &end, &error));
    check(cudrv_event_record(start, uploads, &error));
    uint64_t sum = run(chunks, depth);
    check(cudrv_event_record(end, downloads, &error));
    check(cudrv_event_sync(end, &error));
    check(cudrv_event_elapsed(start, end, &nanoseconds, &error));
    printf("%s: %.1f ms\n", title, (double)nanoseconds / 1e6);
    return sum;
}

int main(int argc, char **argv) {
    uint32_t chunks = count_argument(argc, argv, "CHUNKS", 64);
    int32_t device;
    cudrv_device_info info;
    check(cudrv_context_create(0, CUDRV_CPU_FALLBACK, &context, &error));
    check(cudrv_context_device(context, &device, &error));
    check(cudrv_device_describe(device, &info, &error));
    printf("Device: %s\n", info.name);

    kernel = load_scramble(context);
    check(cudrv_stream_create(context, 0, 0, &uploads, &error));
    check(cudrv_stream_create(context, 0, 0, &kernels, &error));
    check(cudrv_stream_create(context, 0, 0, &downloads, &error));
    open_slot(&slots[0]);
    open_slot(&slots[1]);

    run(1, 1); /* a first launch is slower than the rest */
    uint64_t single = run_timed("One buffer", chunks, 1);
    uint64_t twofold = run_timed("Two buffers", chunks, 2);
    check(cudrv_context_destroy(context, &error));

    uint64_t expected = 0;
    for (uint64_t i = 0; i < (uint64_t)chunks * WORDS; i++) expected += scramble((uint32_t)i);
    int correct = single == expected && twofold == expected;
    printf("The results of %u chunks of 1 MiB are %s\n", chunks, correct ? "correct" : "WRONG");
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
