/* The benchmark's ten kernels, on small inputs of awkward sizes, against plain C. */
#include "support/support.h"

#include <math.h>

enum { COUNT = 1237, WIDTH = 45, HEIGHT = 19 };

static uint64_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state ^ state >> 32;
}

static cudrv_arg random_floats(float *values, size_t count) {
    for (size_t i = 0; i < count; i++) values[i] = (float)(random_bits() % 4096 + 1) / 4096;
    return cudrv_arg_buffer(upload(shared_context(), values, count * sizeof *values));
}

static cudrv_arg random_bytes(void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)random_bits();
    return cudrv_arg_buffer(upload(shared_context(), bytes, size));
}

static cudrv_buffer zeros(size_t size) {
    return upload(shared_context(), NULL, size);
}

static cudrv_kernel workload(const char *name) {
    static cudrv_module module;
    if (!module.id)
        module = load_ptx_file(shared_context(), CUDRV_SOURCE_DIR "/tests/bench/speed/kernels.ptx");
    return find_kernel(module, name);
}

static cudrv_launch_config over_image(uint32_t width, uint32_t height) {
    return (cudrv_launch_config){.grid = {(width + 31) / 32, (height + 7) / 8}, .block = {32, 8}};
}

static void assert_holds_exactly(cudrv_buffer buffer, const void *expected, size_t size) {
    void *actual = test_malloc(size);
    download(buffer, actual, size);
    assert_memory_equal(actual, expected, size);
    test_free(actual);
}

/* Sums may be fused or reordered, and some functions are approximate. */
static void assert_holds_nearly(cudrv_buffer buffer, const double *expected, size_t count) {
    float *actual = test_malloc(count * sizeof *actual);
    download(buffer, actual, count * sizeof *actual);
    for (size_t i = 0; i < count; i++) {
        bool close_enough = fabs(actual[i] - expected[i]) <= 2e-5 * fabs(expected[i]);
        if (!close_enough)
            fail_msg("element %u is %.9g, not %.9g", (unsigned)i, actual[i], expected[i]);
    }
    test_free(actual);
}

TEST(vecadd) {
    float a[COUNT], b[COUNT], expected[COUNT];
    cudrv_buffer out = zeros(sizeof expected);
    launch(workload("vecadd"), cudrv_launch_1d(COUNT, 256),
           ARGS(random_floats(a, COUNT), random_floats(b, COUNT), cudrv_arg_buffer(out),
                cudrv_arg_u32(COUNT)));
    for (int i = 0; i < COUNT; i++) expected[i] = a[i] + b[i];
    assert_holds_exactly(out, expected, sizeof expected);
}

TEST(similarity) {
    enum { ROWS = 21, DIMENSIONS = 77 };
    float rows[ROWS * DIMENSIONS], query[DIMENSIONS];
    double expected[ROWS];
    cudrv_buffer out = zeros(ROWS * sizeof(float));
    launch(workload("similarity"), cudrv_launch_1d(ROWS * 32, 256),
           ARGS(random_floats(rows, LENGTH_OF(rows)), random_floats(query, DIMENSIONS),
                cudrv_arg_buffer(out), cudrv_arg_u32(ROWS), cudrv_arg_u32(DIMENSIONS)));
    for (int row = 0; row < ROWS; row++) {
        double dot = 0, norm = 0;
        for (int k = 0; k < DIMENSIONS; k++) {
            double value = rows[row * DIMENSIONS + k];
            dot += value * query[k];
            norm += value * value;
        }
        expected[row] = dot / sqrt(norm);
    }
    assert_holds_nearly(out, expected, ROWS);
}

TEST(matmul) {
    enum { N = 48, CELLS = N * N };
    float a[CELLS], b[CELLS];
    double expected[CELLS] = {0};
    cudrv_buffer out = zeros(sizeof a);
    launch(workload("matmul"), (cudrv_launch_config){.grid = {N / 16, N / 16}, .block = {16, 16}},
           ARGS(random_floats(a, CELLS), random_floats(b, CELLS), cudrv_arg_buffer(out),
                cudrv_arg_i32(N)));
    for (int cell = 0; cell < CELLS; cell++)
        for (int k = 0; k < N; k++) expected[cell] += a[cell / N * N + k] * b[k * N + cell % N];
    assert_holds_nearly(out, expected, CELLS);
}

TEST(reduce) {
    enum { BLOCKS = (COUNT + 511) / 512 };
    uint32_t values[COUNT], expected[BLOCKS] = {0};
    cudrv_buffer out = zeros(sizeof expected);
    launch(workload("reduce"), cudrv_launch_1d(BLOCKS * 256, 256),
           ARGS(random_bytes(values, sizeof values), cudrv_arg_buffer(out), cudrv_arg_u32(COUNT)));
    for (int i = 0; i < COUNT; i++) expected[i / 512] += values[i];
    assert_holds_exactly(out, expected, sizeof expected);
}

TEST(score) {
    float amounts[COUNT], ages[COUNT];
    double expected[COUNT];
    cudrv_buffer out = zeros(sizeof amounts);
    launch(workload("score"), cudrv_launch_1d(COUNT, 256),
           ARGS(random_floats(amounts, COUNT), random_floats(ages, COUNT), cudrv_arg_buffer(out),
                cudrv_arg_u32(COUNT)));
    for (int i = 0; i < COUNT; i++) {
        double amount = amounts[i], age = ages[i];
        double z = 0.8 * log(1 + 50 * amount) - 1.3 * sqrt(age) + exp(-3 * age * amount);
        expected[i] = 1 / (1 + exp(-z));
    }
    assert_holds_nearly(out, expected, COUNT);
}

static int32_t steps_to_escape(int column, int row, int32_t limit) {
    float cx = fmaf((float)column, 0x1p-9F, -1.5F), cy = fmaf((float)row, 0x1p-9F, -1.0F);
    float x = 0, y = 0;
    int32_t step = 0;
    for (; step < limit && fmaf(x, x, y * y) <= 4; step++) {
        float next = fmaf(x, x, fmaf(-y, y, cx));
        y = fmaf(x + x, y, cy);
        x = next;
    }
    return step;
}

TEST(mandelbrot) {
    enum { COLUMNS = 777, LIMIT = 40 }; /* wide enough to reach the set's edge */
    static int32_t expected[HEIGHT * COLUMNS];
    cudrv_buffer out = zeros(sizeof expected);
    launch(workload("mandelbrot"), over_image(COLUMNS, HEIGHT),
           ARGS(cudrv_arg_buffer(out), cudrv_arg_i32(COLUMNS), cudrv_arg_i32(HEIGHT),
                cudrv_arg_i32(LIMIT)));
    for (int i = 0; i < HEIGHT * COLUMNS; i++)
        expected[i] = steps_to_escape(i % COLUMNS, i / COLUMNS, LIMIT);
    assert_holds_exactly(out, expected, sizeof expected);
}

TEST(hash) {
    enum { ROUNDS = 7 };
    uint64_t values[COUNT];
    cudrv_buffer out = zeros(sizeof values);
    launch(workload("hash"), cudrv_launch_1d(COUNT, 256),
           ARGS(random_bytes(values, sizeof values), cudrv_arg_buffer(out), cudrv_arg_u32(COUNT),
                cudrv_arg_i32(ROUNDS)));
    for (int i = 0; i < COUNT; i++)
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = (values[i] ^ values[i] >> 31) * 0x9E3779B97F4A7C15U + round;
            values[i] = mixed << 23 | mixed >> 41;
        }
    assert_holds_exactly(out, values, sizeof values);
}

static int clamp(int index, int count) {
    return index < 0 ? 0 : index < count ? index : count - 1;
}

TEST(blur) {
    uint8_t image[HEIGHT][WIDTH], expected[HEIGHT][WIDTH];
    cudrv_buffer out = zeros(sizeof expected);
    launch(workload("blur"), over_image(WIDTH, HEIGHT),
           ARGS(random_bytes(image, sizeof image), cudrv_arg_buffer(out), cudrv_arg_i32(WIDTH),
                cudrv_arg_i32(HEIGHT)));
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            int sum = 0;
            for (int tap = 0; tap < 25; tap++)
                sum += image[clamp(y + tap / 5 - 2, HEIGHT)][clamp(x + tap % 5 - 2, WIDTH)];
            expected[y][x] = (uint8_t)(sum / 25);
        }
    assert_holds_exactly(out, expected, sizeof expected);
}

TEST(histogram) {
    uint8_t bytes[9 * COUNT];
    uint32_t expected[256] = {0};
    cudrv_buffer out = zeros(sizeof expected);
    launch(workload("histogram"), cudrv_launch_1d(3 * 256, 256),
           ARGS(random_bytes(bytes, sizeof bytes), cudrv_arg_buffer(out),
                cudrv_arg_u32(sizeof bytes)));
    for (size_t i = 0; i < sizeof bytes; i++) expected[bytes[i]]++;
    assert_holds_exactly(out, expected, sizeof expected);
}

TEST(nbody) {
    enum { BODIES = 301 };
    float x[BODIES], y[BODIES], z[BODIES];
    double expected[BODIES] = {0};
    cudrv_buffer out = zeros(sizeof x);
    launch(workload("nbody"), cudrv_launch_1d(BODIES, 256),
           ARGS(random_floats(x, BODIES), random_floats(y, BODIES), random_floats(z, BODIES),
                cudrv_arg_buffer(out), cudrv_arg_i32(BODIES)));
    for (int i = 0; i < BODIES; i++)
        for (int j = 0; j < BODIES; j++) {
            double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            expected[i] += 1 / sqrt(dx * dx + dy * dy + dz * dz + 0.01);
        }
    assert_holds_nearly(out, expected, BODIES);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vecadd), cmocka_unit_test(similarity), cmocka_unit_test(matmul),
        cmocka_unit_test(reduce), cmocka_unit_test(score),      cmocka_unit_test(mandelbrot),
        cmocka_unit_test(hash),   cmocka_unit_test(blur),       cmocka_unit_test(histogram),
        cmocka_unit_test(nbody),
    };
    return RUN_TESTS(tests, argc, argv);
}
