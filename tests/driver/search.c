/* The order of the search, and what it makes of the system's own. */
#include "driver/search.h"
#include "support/support.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ON_LIBRARY_PATH SCRATCH "/libcuda.so.1"

static const char nowhere[] = SCRATCH "/absent/libcuda.so.1";
static driver_search search;

#define SEARCH(...)                                                                                \
    search_among((const char *const[]){__VA_ARGS__},                                               \
                 sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *), &search)

static void put_on_library_path(const char *file) {
    unlink(ON_LIBRARY_PATH);
    assert_int_equal(symlink(file, ON_LIBRARY_PATH), 0);
}

TEST(the_search_goes_on_until_it_finds_a_driver) {
    SEARCH(STUB, nowhere, EMPTY_FILE, INCOMPLETE_STAND_IN, STAND_IN, MINIMAL_STAND_IN);
    assert_int_equal(search.best.status, CUDRV_OK);
    assert_string_equal(search.best.file, STAND_IN);
    const char *const findings[] = {"stub", "no such file", "empty", "cuMemAlloc_v2", "1 GPU"};
    assert_int_equal(search.candidate_count, LENGTH_OF(findings));
    for (size_t i = 0; i < LENGTH_OF(findings); i++)
        assert_holds(search.candidates[i].finding, findings[i]);
}

TEST(the_most_telling_failure_is_kept) {
    SEARCH(nowhere, STUB, nowhere);
    assert_string_equal(search.best.file, STUB);
    set_variable("CUDRV_STAND_IN_INIT", "803");
    SEARCH(STUB, EMPTY_FILE, STAND_IN, MINIMAL_STAND_IN);
    assert_int_equal(search.best.result, 803);
    assert_int_equal(search.candidate_count, 3);
}

static void skip_without_glibc(const char *reason) {
#ifdef __GLIBC__
    (void)reason;
#else
    print_message("only for glibc: %s\n", reason);
    skip();
#endif
}

TEST(a_stub_is_unloaded_and_a_driver_is_not) {
    skip_without_glibc("musl unloads nothing");
    SEARCH(STUB);
    assert_null(dlopen(STUB, RTLD_NOW | RTLD_NOLOAD));
    set_variable("CUDRV_STAND_IN_DEVICES", "0");
    SEARCH(STAND_IN);
    assert_non_null(dlopen(STAND_IN, RTLD_NOW | RTLD_NOLOAD));
}

TEST(a_stub_that_the_host_has_loaded_does_not_hide_the_driver) {
    skip_without_glibc("musl does not know a loaded library by its soname");
    assert_non_null(dlopen(STUB, RTLD_NOW));
    SEARCH("libcuda.so.1", STAND_IN);
    assert_holds(search.candidates[0].finding, "stub", STUB);
    assert_int_equal(search.best.status, CUDRV_OK);
}

TEST(a_library_that_is_no_driver_lists_a_few_symbols) {
    SEARCH("libc.so.6");
    if (search.best.verdict == FOUND_NOTHING) skip();
    assert_holds(search.best.finding, "cuInit, ", " more");
}

static cudrv_driver_candidate first_candidate(void) {
    cudrv_driver_candidate candidate;
    assert_ok(cudrv_driver_candidate_get(0, &candidate, &test_error));
    assert_string_equal(candidate.path, "libcuda.so.1");
    return candidate;
}

TEST(the_soname_comes_first_and_an_empty_variable_is_unset) {
    put_on_library_path(STAND_IN);
    set_variable("CUDRV_DRIVER_PATH", "");
    cudrv_driver_candidate candidate = first_candidate();
    assert_int_equal(candidate.status, CUDRV_OK);
    assert_int_equal(candidate.driver_version, 13030);
    assert_holds(candidate.finding, "CUDA 13.3", ON_LIBRARY_PATH);
}

/* The usual folders come next, and on this machine one of them may hold a real driver. */
static void assert_passed_over(const char *cause) {
    cudrv_driver_candidate candidate = first_candidate();
    assert_holds(candidate.finding, cause, ON_LIBRARY_PATH);
    assert_true(search_for_driver()->candidate_count > 1);
    if (search_for_driver()->best.verdict > FOUND_BROKEN) skip();
    assert_fails(cudrv_device_count(&(int32_t){0}, &test_error), CUDRV_ERR_NO_DRIVER, cause,
                 ON_LIBRARY_PATH);
}

TEST(a_stub_on_the_library_path_is_named) {
    put_on_library_path(STUB);
    assert_passed_over("stub");
}

TEST(an_empty_file_on_the_library_path_is_named) {
    skip_without_glibc("no other loader says where it will look");
    put_on_library_path(EMPTY_FILE);
    assert_passed_over("empty");
}

static const char *cut_off_driver(size_t kept) {
    static const char path[] = SCRATCH "/cut_off";
    char *whole = read_file(STAND_IN, NULL);
    FILE *file = fopen(path, "wb");
    size_t written = file ? fwrite(whole, 1, kept, file) : 0;
    free(whole);
    assert_true(file && fclose(file) == 0 && written == kept);
    return path;
}

TEST(a_driver_that_is_cut_off_is_refused_and_not_mapped) {
    for (size_t kept = 1; kept <= 100000; kept *= 10) {
        SEARCH(cut_off_driver(kept));
        assert_int_equal(search.best.status, CUDRV_ERR_NO_DRIVER);
        assert_holds(search.best.finding, "the file is damaged");
    }
    assert_holds(search.best.finding, "cut off after 100000 bytes");
}

TEST(a_pipe_is_not_waited_on) {
    static const char path[] = SCRATCH "/pipe";
    unlink(path);
    assert_int_equal(mkfifo(path, 0600), 0);
    SEARCH(path);
    unlink(path);
    assert_holds(search.best.finding, "a pipe");
}

TEST(a_cut_off_driver_on_the_library_path_is_named) {
    skip_without_glibc("no other loader says where it will look");
    put_on_library_path(cut_off_driver(100000));
    assert_passed_over("cut off");
}

static bool was_tried(const char *path) {
    const driver_search *done = search_for_driver();
    for (uint32_t i = 0; i < done->candidate_count; i++)
        if (strcmp(done->candidates[i].path, path) == 0) return true;
    return false;
}

TEST(the_folders_of_wsl_nixos_and_containers_are_tried) {
    unlink(ON_LIBRARY_PATH);
    if (search_for_driver()->best.verdict == FOUND_DRIVER) skip();
    assert_true(was_tried("/usr/lib/wsl/lib/libcuda.so.1"));
    assert_true(was_tried("/run/opengl-driver/lib/libcuda.so.1"));
    assert_true(was_tried("/usr/local/nvidia/lib64/libcuda.so.1"));
}

TEST(with_no_driver_anywhere_the_message_says_what_to_do) {
    unlink(ON_LIBRARY_PATH);
    if (search_for_driver()->best.verdict != FOUND_NOTHING) skip();
    assert_fails(cudrv_device_count(&(int32_t){0}, &test_error), CUDRV_ERR_NO_DRIVER,
                 "libcuda.so.1 was not found", "install", "CUDRV_DRIVER_PATH");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        isolated_test(the_search_goes_on_until_it_finds_a_driver),
        isolated_test(the_most_telling_failure_is_kept),
        isolated_test(a_stub_is_unloaded_and_a_driver_is_not),
        isolated_test(a_stub_that_the_host_has_loaded_does_not_hide_the_driver),
        isolated_test(a_library_that_is_no_driver_lists_a_few_symbols),
        isolated_test(the_soname_comes_first_and_an_empty_variable_is_unset),
        isolated_test(a_stub_on_the_library_path_is_named),
        isolated_test(an_empty_file_on_the_library_path_is_named),
        isolated_test(a_driver_that_is_cut_off_is_refused_and_not_mapped),
        isolated_test(a_pipe_is_not_waited_on),
        isolated_test(a_cut_off_driver_on_the_library_path_is_named),
        isolated_test(the_folders_of_wsl_nixos_and_containers_are_tried),
        isolated_test(with_no_driver_anywhere_the_message_says_what_to_do),
    };
    /* The system reads this as a process starts, so it holds for the isolated tests. */
    setenv("LD_LIBRARY_PATH", SCRATCH, 1);
    unsetenv("CUDRV_DRIVER_PATH");
    return RUN_TESTS(tests, argc, argv);
}
