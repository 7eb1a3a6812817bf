#include "images/samples.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef _WIN32
#include <dlfcn.h>
#endif

sample read_sample(const char *name) {
    static sample latest;
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/images/data/%s", CUDRV_SOURCE_DIR, name);
    free(latest.bytes);
    latest.bytes = NULL;
    latest.bytes = (uint8_t *)read_file(path, &latest.size);
    return latest;
}

uint64_t field_at(sample file, size_t offset, size_t size) {
    uint64_t value = 0;
    assert_true(offset + size <= file.size);
    memcpy(&value, file.bytes + offset, size);
    return value;
}

void set_field(sample file, size_t offset, size_t size, uint64_t value) {
    assert_true(offset + size <= file.size);
    memcpy(file.bytes + offset, &value, size);
}

cudrv_status load_copy(cudrv_context context, const void *bytes, size_t size, cudrv_module *out) {
    char *odd = malloc(1 + size);
    if (!odd) return CUDRV_ERR_OUT_OF_MEMORY;
    memcpy(odd + 1, bytes, size);
    cudrv_status status = cudrv_module_load(context, odd + 1, size, out, &test_error);
    free(odd);
    return status;
}

void assert_sample_runs(cudrv_context context, cudrv_module module) {
    float data[] = {1, 1, 1, 1, 5};
    cudrv_buffer buffer = upload(context, data, sizeof data);
    launch(find_kernel(module, "scale"), cudrv_launch_1d(5, 32),
           ARGS(cudrv_arg_buffer(buffer), cudrv_arg_f32(2), cudrv_arg_u32(5)));
    download(buffer, data, sizeof data);
    assert_memory_equal(data, ((float[]){2, 4, 6, 8, 10}), sizeof data);

    const float triple[] = {0, 0, 300};
    cudrv_buffer counter;
    assert_ok(cudrv_module_global(module, "counter", &counter, &test_error));
    launch(find_kernel(module, "mixed"), cudrv_launch_1d(1, 1),
           ARGS(cudrv_arg_int(1, 1), cudrv_arg_int(20, 2), cudrv_arg_bytes(triple, sizeof triple),
                cudrv_arg_f64(4000), cudrv_arg_buffer(counter)));
    assert_int_equal(first_word(counter), 4321 + 7);
}

void skip_without_zstd(void) {
    if (getenv("CUDRV_ZSTD_PATH")) return;
#ifndef _WIN32
    if (dlopen("libzstd.so.1", RTLD_LAZY)) return;
#endif
    print_message("this host has no libzstd\n");
    skip();
}
