/* What a kernel needs of the device: attributes, occupancy, shared memory and whole grids. */
#include "fixture.h"

static cudrv_kernel_info describe(cudrv_kernel kernel) {
    cudrv_kernel_info info;
    memset(&info, 0xFF, sizeof info);
    assert_ok(cudrv_kernel_describe(kernel, &info, &test_error));
    for (size_t i = 0; i < LENGTH_OF(info.reserved); i++) assert_int_equal(info.reserved[i], 0);
    return info;
}

static uint32_t occupancy(cudrv_kernel kernel, uint32_t threads, uint32_t shared_bytes) {
    uint32_t blocks;
    assert_ok(cudrv_kernel_occupancy(kernel, threads, shared_bytes, &blocks, &test_error));
    return blocks;
}

static uint32_t most_shared_bytes(void) {
    return device_attribute(CUDRV_ATTRIBUTE_MAX_SHARED_BYTES_PER_BLOCK_OPTIN);
}

TEST(a_kernel_describes_its_blocks) {
    cudrv_kernel_info info = describe(test_kernel(shared_context(), "nothing"));
    assert_int_equal(info.max_block_threads, 1024);
    assert_memory_equal(info.required_block, (uint32_t[3]){0}, sizeof info.required_block);
    assert_int_equal(describe(test_kernel(shared_context(), "at_most_64")).max_block_threads, 64);
    info = describe(test_kernel(shared_context(), "exactly_8_by_4"));
    assert_int_equal(info.max_block_threads, 32);
    assert_memory_equal(info.required_block, ((uint32_t[]){8, 4, 1}), sizeof info.required_block);
}

TEST(a_kernel_describes_its_memory) {
    cudrv_kernel_info info = describe(test_kernel(shared_context(), "relay"));
    assert_int_equal(info.static_shared_bytes, 1024);
    assert_int_equal(info.max_dynamic_shared_bytes, most_shared_bytes() - 1024);
    assert_int_equal(info.local_bytes, 0);
    info = describe(compiled_kernel(shared_context(), "look_up"));
    assert_int_equal(info.static_shared_bytes, 0);
    assert_in_range(info.local_bytes, 1024, 1100);
    assert_int_equal(info.constant_bytes, 256);
    assert_in_range(info.registers, 0, test_device() == CUDRV_DEVICE_CPU ? 0 : 255);
}

TEST(every_block_that_can_launch_has_an_occupancy) {
    cudrv_kernel kernel = compiled_kernel(shared_context(), "reverse");
    assert_true(occupancy(kernel, 32, 0) >= occupancy(kernel, 1024, 0));
    assert_true(occupancy(kernel, 1024, 0) >= 1);
    assert_in_range(occupancy(kernel, 32, most_shared_bytes()), 1, occupancy(kernel, 32, 0));
}

TEST(the_suggested_block_suits_the_kernel) {
    static const char *const names[] = {"nothing", "at_most_64", "exactly_8_by_4"};
    for (size_t i = 0; i < 2 * LENGTH_OF(names); i++) {
        cudrv_kernel kernel = test_kernel(shared_context(), names[i / 2]);
        cudrv_kernel_info info = describe(kernel);
        uint32_t shared_bytes = i % 2 ? most_shared_bytes() : 0, threads, blocks;
        assert_ok(cudrv_kernel_suggest_block(kernel, shared_bytes, &threads, &blocks, &test_error));
        assert_in_range(threads, 32, info.max_block_threads);
        assert_int_equal(threads % 32, 0);
        assert_int_equal(blocks, occupancy(kernel, threads, shared_bytes) *
                                     device_attribute(CUDRV_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    }
}

TEST(questions_about_impossible_blocks_are_refused) {
    cudrv_kernel kernel = test_kernel(shared_context(), "at_most_64");
    uint32_t threads, blocks = 1, too_much = most_shared_bytes() + 1;
    assert_invalid(cudrv_kernel_occupancy(kernel, 0, 0, &blocks, &test_error), "0");
    assert_int_equal(blocks, 0);
    assert_invalid(cudrv_kernel_occupancy(kernel, 65, 0, &blocks, &test_error), "65", "64");
    assert_invalid(cudrv_kernel_occupancy(kernel, 32, too_much, &blocks, &test_error), "shared");
    assert_invalid(cudrv_kernel_suggest_block(kernel, too_much, &threads, &blocks, &test_error),
                   "shared");
    assert_invalid(cudrv_kernel_occupancy(kernel, 32, 0, NULL, &test_error), "null");
    assert_invalid(cudrv_kernel_suggest_block(kernel, 0, NULL, &blocks, &test_error), "null");
    assert_invalid(cudrv_kernel_suggest_block(kernel, 0, &threads, NULL, &test_error), "null");
    assert_invalid(cudrv_kernel_describe(kernel, NULL, &test_error), "null");
}

/* Pinned words that hold their own indices. */
static cudrv_buffer indices(uint32_t count) {
    cudrv_buffer buffer = new_buffer(shared_context(), count * 4, CUDRV_BUFFER_PINNED);
    uint32_t *words = host_address(buffer);
    for (uint32_t i = 0; i < count; i++) words[i] = i;
    return buffer;
}

TEST(shared_memory_above_48_kib_needs_no_opt_in) {
    assert_true(most_shared_bytes() >= 64 * 1024);
    cudrv_kernel reverse = compiled_kernel(shared_context(), "reverse");
    const uint32_t sizes[] = {49156, most_shared_bytes(), 1024, 60000};
    for (size_t s = 0; s < LENGTH_OF(sizes); s++) {
        uint32_t count = sizes[s] / 4;
        cudrv_buffer buffer = indices(3 * count);
        launch(reverse,
               (cudrv_launch_config){.grid = {3}, .block = {256}, .shared_bytes = sizes[s]},
               ARGS(cudrv_arg_buffer(buffer), cudrv_arg_u32(count)));
        assert_ok(cudrv_context_sync(shared_context(), &test_error));
        const uint32_t *words = host_address(buffer);
        for (uint32_t i = 0; i < 3 * count; i++)
            assert_int_equal(words[i], i / count * count + (count - 1 - i % count));
    }
}

enum { BLOCK = 64, ROUNDS = 5 };

typedef struct {
    cudrv_kernel kernel;
    cudrv_launch_config config;
    cudrv_buffer words;
    uint32_t count;
} rotation;

/* The largest cooperative grid. */
static rotation new_rotation(void) {
    rotation made = {.kernel = compiled_kernel(shared_context(), "rotate_blocks")};
    uint32_t blocks =
        occupancy(made.kernel, BLOCK, 0) * device_attribute(CUDRV_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    made.config = (cudrv_launch_config){.grid = {blocks},
                                        .block = {BLOCK / 2, 2},
                                        .flags = CUDRV_LAUNCH_COOPERATIVE,
                                        .stream = new_stream(shared_context())};
    made.count = blocks * BLOCK;
    made.words = new_buffer(shared_context(), made.count * 4, 0);
    assert_ok(cudrv_buffer_copy(made.words, 0, indices(made.count), 0, made.count * 4,
                                made.config.stream, &test_error));
    return made;
}

static cudrv_status try_rotate(rotation work) {
    return cudrv_launch(work.kernel, &work.config,
                        ARGS(cudrv_arg_buffer(work.words), cudrv_arg_u32(ROUNDS)), &test_error);
}

static void assert_rotated(rotation work, uint32_t launches) {
    uint32_t *words = test_malloc(work.count * sizeof *words);
    assert_ok(cudrv_buffer_read_on(work.words, 0, words, work.count * 4, work.config.stream,
                                   &test_error));
    for (uint32_t i = 0; i < work.count; i++)
        assert_int_equal(words[i], (i + launches * ROUNDS * BLOCK) % work.count);
    test_free(words);
}

TEST(the_largest_cooperative_grid_synchronises) {
    assert_int_equal(device_attribute(CUDRV_ATTRIBUTE_COOPERATIVE_LAUNCH), 1);
    rotation work = new_rotation();
    assert_ok(try_rotate(work));
    assert_rotated(work, 1);
    work.config.grid[1] = work.config.grid[0];
    work.config.grid[0] = 1;
    assert_ok(try_rotate(work));
    assert_rotated(work, 2);
}

TEST(cooperative_grids_on_two_streams_do_not_deadlock) {
    rotation first = new_rotation(), second = new_rotation();
    for (int i = 0; i < 2; i++) {
        assert_ok(try_rotate(first));
        assert_ok(try_rotate(second));
    }
    assert_ok(cudrv_context_sync(shared_context(), &test_error));
    assert_rotated(first, 2);
    assert_rotated(second, 2);
}

TEST(a_cooperative_launch_can_be_captured) {
    rotation work = new_rotation();
    assert_ok(cudrv_stream_begin_capture(work.config.stream, &test_error));
    assert_ok(try_rotate(work));
    cudrv_graph graph = end_capture(work.config.stream);
    for (int i = 0; i < 2; i++)
        assert_ok(cudrv_graph_launch(graph, work.config.stream, &test_error));
    assert_rotated(work, 2);
}

TEST(a_cooperative_grid_that_cannot_run_at_once_is_refused) {
    rotation work = new_rotation();
    work.config.grid[0]++;
    assert_invalid(try_rotate(work), "cooperative", "rotate_blocks");
    assert_rotated(work, 0);
}

TEST(a_grid_cannot_synchronise_without_the_flag) {
    rotation work = new_rotation();
    work.config.flags = 0;
    assert_ok(try_rotate(work));
    assert_fails(cudrv_context_sync(shared_context(), &test_error), CUDRV_ERR_KERNEL_FAULT,
                 advice_after_a_fault(),
                 test_device() == CUDRV_DEVICE_CPU ? "not cooperative" : "");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(a_kernel_describes_its_blocks),
        fresh_test(a_kernel_describes_its_memory),
        fresh_test(every_block_that_can_launch_has_an_occupancy),
        fresh_test(the_suggested_block_suits_the_kernel),
        fresh_test(questions_about_impossible_blocks_are_refused),
        fresh_test(shared_memory_above_48_kib_needs_no_opt_in),
        fresh_test(the_largest_cooperative_grid_synchronises),
        fresh_test(cooperative_grids_on_two_streams_do_not_deadlock),
        fresh_test(a_cooperative_launch_can_be_captured),
        fresh_test(a_cooperative_grid_that_cannot_run_at_once_is_refused),
        isolated_test(a_grid_cannot_synchronise_without_the_flag),
    };
    return RUN_TESTS(tests, argc, argv);
}
