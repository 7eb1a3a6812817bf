#include "family.h"

#include "judge.h"
#include "kernel.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>

static int constant_rounds;
static plan current;
static uint64_t cells[(1 + MAX_PASSES * MAX_RESULTS) * THREADS];

/* An emulator is too slow for all forms of a long row. A prime step still mixes the modifiers. */
static size_t form_step(size_t count) {
    return UNDER_QEMU && count > 16 ? 7 : 1;
}

/* Numbers the kernels from `first`, and returns the next free number. */
static size_t write_row(text *ptx, const form_row *row, size_t first) {
    size_t count = pattern_count(row->pattern);
    for (size_t i = 0; i < count; i += form_step(count)) {
        form f = form_of(row, i);
        plan_form(&current, &f, constant_rounds);
        write_kernel(ptx, first + i, &f, &current);
        free(f.code.bytes);
    }
    return first + count;
}

static void run_kernel(cudrv_kernel kernel, const form *f) {
    size_t size = sizeof *cells * result_cell(f, current.pass_count, 0, 0);
    memset(cells, 0xcd, size);
    cudrv_buffer samples = upload(shared_context(), current.samples, sizeof current.samples);
    cudrv_buffer output = upload(shared_context(), cells, size);
    launch(kernel, cudrv_launch_1d(THREADS, WARP_SIZE),
           ARGS(cudrv_arg_buffer(samples), cudrv_arg_buffer(output)));
    download(output, cells, size);
    assert_ok(cudrv_buffer_destroy(samples, &test_error));
    assert_ok(cudrv_buffer_destroy(output, &test_error));
}

static bool form_passes(cudrv_module module, const form_row *row, size_t index) {
    char name[32];
    snprintf(name, sizeof name, "form%zu", index);
    form f = form_of(row, index);
    cudrv_kernel kernel;
    bool passes = cudrv_module_kernel(module, name, &kernel, &test_error) == CUDRV_OK;
    if (passes) {
        plan_form(&current, &f, constant_rounds);
        run_kernel(kernel, &f);
        passes = results_are_right(row, &f, &current, cells);
    } else {
        printf("%s: %s\n", f.code.bytes, test_error.message);
    }
    free(f.code.bytes);
    return passes;
}

static void test_row(void **state) {
    const form_row *row = *state;
    text ptx = {0};
    append(&ptx, MODULE_HEADER);
    size_t count = write_row(&ptx, row, 0);
    cudrv_module module = load_text(ptx);
    size_t failures = 0;
    for (size_t i = 0; i < count; i += form_step(count)) failures += !form_passes(module, row, i);
    assert_ok(cudrv_module_destroy(module, &test_error));
    if (failures > 0) fail_msg("%zu of %zu forms fail", failures, count);
}

static void save_rows(const char *folder, const form_row *rows, size_t count) {
    text ptx = {0};
    append(&ptx, MODULE_HEADER);
    for (size_t i = 0, number = 0; i < count; i++) number = write_row(&ptx, &rows[i], number);
    save_ptx(folder, "forms", ptx);
}

int run_family(const form_row *rows, size_t count, int rounds, int argc, char **argv) {
    constant_rounds = rounds;
    if (ptx_folder(argc, argv)) {
        save_rows(ptx_folder(argc, argv), rows, count);
        return EXIT_SUCCESS;
    }
    test_list tests = {0};
    for (size_t i = 0; i < count; i++) add_test(&tests, rows[i].pattern, test_row, &rows[i]);
    return run_added_tests(&tests, argc, argv);
}
