#include "support/support.h"

#include <stdlib.h>
#include <string.h>

static cudrv_context shared;

int32_t test_device(void) {
    const char *choice = getenv("CUDRV_TEST_DEVICE");
    return choice && *choice ? (int32_t)strtol(choice, NULL, 10) : CUDRV_DEVICE_CPU;
}

void skip_unless_cpu(const char *reason) {
    if (test_device() == CUDRV_DEVICE_CPU) return;
    print_message("only for the built-in CPU device: %s\n", reason);
    skip();
}

cudrv_context open_context(void) {
    cudrv_context context;
    assert_ok(cudrv_context_create(test_device(), 0, &context, &test_error));
    return context;
}

cudrv_context shared_context(void) {
    if (!shared.id) shared = open_context();
    return shared;
}

void close_shared_context(void) {
    if (shared.id) cudrv_context_destroy(shared, NULL);
    shared.id = 0;
}

cudrv_module load_ptx(cudrv_context context, const char *ptx) {
    cudrv_module module;
    assert_ok(cudrv_module_load(context, ptx, strlen(ptx), &module, &test_error));
    return module;
}

cudrv_module load_ptx_file(cudrv_context context, const char *path) {
    size_t size;
    char *image = read_file(path, &size);
    cudrv_module module;
    cudrv_status status = cudrv_module_load(context, image, size, &module, &test_error);
    free(image);
    assert_ok(status);
    return module;
}

cudrv_kernel find_kernel(cudrv_module module, const char *name) {
    cudrv_kernel kernel;
    assert_ok(cudrv_module_kernel(module, name, &kernel, &test_error));
    return kernel;
}

cudrv_kernel test_kernel(cudrv_context context, const char *name) {
    return find_kernel(load_ptx_file(context, TEST_KERNELS), name);
}

cudrv_buffer upload(cudrv_context context, const void *data, size_t size) {
    cudrv_buffer buffer;
    assert_ok(cudrv_buffer_create(context, size, 0, &buffer, &test_error));
    void *zeros = data ? NULL : calloc(1, size);
    cudrv_status status = cudrv_buffer_write(buffer, 0, data ? data : zeros, size, &test_error);
    free(zeros);
    assert_ok(status);
    return buffer;
}

void download(cudrv_buffer buffer, void *target, size_t size) {
    assert_ok(cudrv_buffer_read(buffer, 0, target, size, &test_error));
}

uint32_t first_word(cudrv_buffer buffer) {
    uint32_t word = 0;
    download(buffer, &word, sizeof word);
    return word;
}

void launch(cudrv_kernel kernel, cudrv_launch_config config, const cudrv_arg *args,
            uint32_t count) {
    assert_ok(cudrv_launch(kernel, &config, args, count, &test_error));
}

void assert_context_works(cudrv_context context) {
    cudrv_buffer total = upload(context, NULL, sizeof(uint32_t));
    launch(test_kernel(context, "tally"), cudrv_launch_1d(96, 32), ARGS(cudrv_arg_buffer(total)));
    assert_int_equal(first_word(total), 96);
}

bool engine_is_missing(void) {
    if (!getenv("CUDRV_CPU_ENGINE")) return false;
    cudrv_context context;
    if (cudrv_context_create(CUDRV_DEVICE_CPU, 0, &context, &test_error) == CUDRV_OK) {
        cudrv_context_destroy(context, NULL);
        return false;
    }
    print_message("%s\n", test_error.message);
    return strstr(test_error.message, "the best engine that can run") != NULL;
}

void skip_without_engine(const char *name) {
    set_variable("CUDRV_CPU_ENGINE", name);
    if (!engine_is_missing()) return;
    set_variable("CUDRV_CPU_ENGINE", NULL);
    skip();
}
