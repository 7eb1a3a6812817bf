/* Every call checks its handle. */
#include "support/support.h"

#include <stdlib.h>

typedef struct {
    cudrv_context context;
    cudrv_buffer buffer, global;
    cudrv_module module;
    cudrv_kernel kernel;
} family;

static family make_family(void) {
    family made = {.context = open_context()};
    made.buffer = upload(made.context, NULL, 16);
    made.module = load_ptx_file(made.context, TEST_KERNELS);
    made.kernel = find_kernel(made.module, "nothing");
    assert_ok(cudrv_module_global(made.module, "counter", &made.global, &test_error));
    return made;
}

#define assert_refused(call) assert_fails(call, CUDRV_ERR_INVALID_HANDLE, why)

static void assert_bad_context(uint64_t id, const char *why) {
    cudrv_context context = {id};
    cudrv_buffer buffer = {1};
    cudrv_module module = {1};
    assert_refused(cudrv_context_device(context, &(int32_t){0}, &test_error));
    assert_refused(cudrv_context_fallback_reason(context, &(cudrv_error){0}, &test_error));
    assert_refused(cudrv_context_set_time_limit(context, 0, &test_error));
    assert_refused(cudrv_context_sync(context, &test_error));
    assert_refused(cudrv_buffer_create(context, 4, 0, &buffer, &test_error));
    assert_refused(cudrv_module_load(context, "text", 4, &module, &test_error));
    assert_refused(cudrv_context_destroy(context, &test_error));
    assert_int_equal(buffer.id | module.id, 0);
}

static void assert_bad_buffer(uint64_t id, const char *why) {
    cudrv_buffer buffer = {id};
    uint64_t word = 0;
    assert_refused(cudrv_buffer_size(buffer, &word, &test_error));
    assert_refused(cudrv_buffer_write(buffer, 0, &word, 1, &test_error));
    assert_refused(cudrv_buffer_read(buffer, 0, &word, 0, &test_error));
    assert_refused(cudrv_buffer_destroy(buffer, &test_error));
}

static void assert_bad_module(uint64_t id, const char *why) {
    cudrv_module module = {id};
    cudrv_kernel kernel = {1};
    cudrv_buffer global = {1};
    uint32_t count = 1;
    assert_refused(cudrv_module_kernel(module, "nothing", &kernel, &test_error));
    assert_refused(cudrv_module_global(module, "counter", &global, &test_error));
    assert_refused(cudrv_module_kernel_count(module, &count, &test_error));
    assert_refused(cudrv_module_kernel_name(module, 0, NULL, 0, &(uint64_t){0}, &test_error));
    assert_refused(cudrv_module_kernel_params(module, 0, NULL, 0, &count, &test_error));
    assert_refused(cudrv_module_destroy(module, &test_error));
    assert_int_equal(kernel.id | global.id | count, 0);
}

static void assert_bad_kernel(uint64_t id, const char *why) {
    cudrv_kernel kernel = {id};
    cudrv_launch_config config = cudrv_launch_1d(1, 1);
    assert_refused(cudrv_kernel_params(kernel, NULL, 0, &(uint32_t){0}, &test_error));
    assert_refused(cudrv_launch(kernel, &config, NULL, 0, &test_error));
}

static void assert_bad_everywhere(uint64_t id, const char *why) {
    assert_bad_context(id, why);
    assert_bad_buffer(id, why);
    assert_bad_module(id, why);
    assert_bad_kernel(id, why);
}

TEST(null_handles) {
    assert_bad_everywhere(0, "null");
    assert_int_equal(cudrv_context_sync((cudrv_context){0}, NULL), CUDRV_ERR_INVALID_HANDLE);
}

TEST(made_up_handles) {
    family live = make_family();
    for (uint64_t small = 1; small <= 1000; small++) assert_bad_everywhere(small, "no call ever");
    assert_bad_everywhere(UINT64_MAX, "no call ever");
    assert_bad_everywhere((uintptr_t)&live, "no call ever");

    const uint64_t ids[] = {live.context.id, live.buffer.id, live.module.id, live.kernel.id};
    for (size_t i = 0; i < LENGTH_OF(ids); i++) {
        assert_bad_everywhere(ids[i] + 1, "0x");
        assert_bad_everywhere(ids[i] - 1, "0x");
        for (int bit = 0; bit < 64; bit++) assert_bad_everywhere(ids[i] ^ UINT64_C(1) << bit, "0x");
    }
    assert_context_works(live.context);
    assert_ok(cudrv_context_destroy(live.context, &test_error));
}

TEST(handles_of_another_type) {
    family live = make_family();
    assert_bad_context(live.buffer.id, "is a buffer handle, where a context");
    assert_bad_buffer(live.module.id, "is a module handle, where a buffer");
    assert_bad_module(live.kernel.id, "is a kernel handle, where a module");
    assert_bad_kernel(live.context.id, "is a context handle, where a kernel");
    assert_context_works(live.context);
    assert_ok(cudrv_context_destroy(live.context, &test_error));
}

TEST(a_module_takes_its_kernels_and_globals_along) {
    family made = make_family();
    assert_ok(cudrv_module_destroy(made.module, &test_error));
    assert_bad_module(made.module.id, "destroyed");
    assert_bad_kernel(made.kernel.id, "destroyed");
    assert_bad_buffer(made.global.id, "destroyed");
    assert_int_equal(first_word(made.buffer), 0);
    assert_ok(cudrv_context_destroy(made.context, &test_error));
}

TEST(a_context_takes_everything_along) {
    family made = make_family();
    assert_ok(cudrv_context_destroy(made.context, &test_error));
    assert_bad_context(made.context.id, "destroyed");
    assert_bad_buffer(made.buffer.id, "destroyed");
    assert_bad_buffer(made.global.id, "destroyed");
    assert_bad_module(made.module.id, "destroyed");
    assert_bad_kernel(made.kernel.id, "destroyed");
}

static int compare_ids(const void *a, const void *b) {
    return memcmp(a, b, sizeof(cudrv_buffer));
}

TEST(a_dead_handle_stays_dead) {
    static cudrv_buffer dead[70000]; /* more than a 16-bit generation could tell apart */
    for (size_t i = 0; i < LENGTH_OF(dead); i++) {
        assert_ok(cudrv_buffer_create(shared_context(), 4, 0, &dead[i], &test_error));
        if (i > 0) assert_int_not_equal(cudrv_buffer_destroy(dead[0], NULL), CUDRV_OK);
        assert_ok(cudrv_buffer_destroy(dead[i], &test_error));
    }
    assert_bad_buffer(dead[0].id, "destroyed");
    qsort(dead, LENGTH_OF(dead), sizeof *dead, compare_ids);
    for (size_t i = 1; i < LENGTH_OF(dead); i++) assert_int_not_equal(dead[i].id, dead[i - 1].id);
}

TEST(many_handles_live_at_once) {
    static cudrv_buffer buffers[10000];
    cudrv_context context = open_context();
    for (size_t i = 0; i < LENGTH_OF(buffers); i++)
        assert_ok(cudrv_buffer_create(context, i + 1, 0, &buffers[i], &test_error));
    for (size_t i = 0; i < LENGTH_OF(buffers); i += 3)
        assert_ok(cudrv_buffer_destroy(buffers[i], &test_error));
    for (size_t i = 0; i < LENGTH_OF(buffers); i++) {
        uint64_t size;
        cudrv_buffer_size(buffers[i], &size, NULL);
        assert_int_equal(size, i % 3 == 0 ? 0 : i + 1);
    }
    assert_ok(cudrv_context_destroy(context, &test_error));
    assert_bad_buffer(buffers[1].id, "destroyed");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_handles),
        cmocka_unit_test(made_up_handles),
        cmocka_unit_test(handles_of_another_type),
        cmocka_unit_test(a_module_takes_its_kernels_and_globals_along),
        cmocka_unit_test(a_context_takes_everything_along),
        cmocka_unit_test(a_dead_handle_stays_dead),
        cmocka_unit_test(many_handles_live_at_once),
    };
    return RUN_TESTS(tests, argc, argv);
}
