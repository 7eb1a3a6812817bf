/* `cudrv check`. */
#include "command.h"

#include <stdio.h>
#include <stdlib.h>

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

#ifdef _WIN32
#define NULL_DEVICE "NUL"
#define NOT_A_FILE "Permission denied"
#else
#define NULL_DEVICE "/dev/null"
#define NOT_A_FILE "Is a directory"
#endif

static const char vecadd[] = CUDRV_SOURCE_DIR "/kernels/vecadd.ptx";
static const char misspelt[] = HEADER ".entry k() {\n"
                                      "  rett;\n"
                                      "}\n";

TEST(a_file_that_runs_is_listed_with_its_signatures) {
    finished run = CUDRV("check", vecadd);
    assert_string_equal(run.out, CUDRV_SOURCE_DIR "/kernels/vecadd.ptx:\n"
                                                  "  ok           vecadd(i64, i64, i64, i32)\n"
                                                  "  The CPU can run 1 of 1 kernel.\n");
    assert_string_equal(run.err, "");
    assert_int_equal(run.status, 0);
}

TEST(a_fatbin_is_checked_by_its_ptx_and_a_cubin_is_refused) {
    finished run = CUDRV("check", CUDRV_SOURCE_DIR "/tests/images/data/lz4.fatbin");
    assert_holds(run.out, "ok           scale(i64, f32, i32)\n", "3 of 3");
    assert_int_equal(run.status, 0);
    run = CUDRV("check", CUDRV_SOURCE_DIR "/tests/images/data/sm_86.cubin");
    assert_holds(run.out, "a cubin for sm_86", "ship PTX");
    assert_int_equal(run.status, 1);
}

TEST(every_kind_of_parameter_has_a_spelling) {
    finished run = CUDRV_FED(HEADER ".entry none() { ret; }\n"
                                    ".entry all(.param .s8 a, .param .f32 b, .param .f64 c,\n"
                                    "  .param .b32 d, .param .align 8 .b8 e[24]) { ret; }\n",
                             "check", "-");
    assert_holds(run.out, " none()\n", " all(i8, f32, f64, bytes[4], bytes[24])\n", "2 of 2");
    assert_int_equal(run.status, 0);
}

TEST(a_module_without_kernels_says_so) {
    finished run = CUDRV_FED(HEADER, "check", "-");
    assert_holds(run.out, "0 of 0 kernels");
    assert_int_equal(run.status, 0);
}

TEST(an_unsupported_kernel_is_explained_among_those_that_run) {
    finished run = CUDRV_FED(HEADER ".entry clustered() {\n"
                                    "  barrier.cluster.arrive;\n"
                                    "  ret;\n"
                                    "}\n"
                                    ".entry plain() { ret; }\n",
                             "check", "-");
    assert_holds(run.out, "unsupported  clustered()\n", "barrier.cluster", "line 5",
                 "ok           plain()\n", "1 of 2");
    assert_int_equal(run.status, 1);
}

TEST(bad_ptx_is_shown_with_its_place) {
    finished run = CUDRV_FED(misspelt, "check", "-");
    assert_holds(run.out, "line 5", "rett");
    assert_int_equal(run.status, 1);

    run = CUDRV("check", CUDRV_SOURCE_DIR "/kernels/vecadd.cu");
    assert_holds(run.out, "CUDA source");
    assert_int_equal(run.status, 1);

    run = CUDRV("check", NULL_DEVICE);
    assert_holds(run.out, "empty");
    assert_int_equal(run.status, 1);
}

TEST(an_unreadable_file_is_named_with_the_cause) {
    finished run = CUDRV("check", "--", "--absent.ptx", CUDRV_SOURCE_DIR);
    assert_holds(run.err, "--absent.ptx: No such file", CUDRV_SOURCE_DIR ": " NOT_A_FILE);
    assert_string_equal(run.out, "");
    assert_int_equal(run.status, 2);
}

TEST(every_file_is_checked_and_the_worst_outcome_stands) {
    finished run = CUDRV_FED(misspelt, "check", "-", vecadd);
    assert_holds(run.out, "rett", "1 of 1");
    assert_int_equal(run.status, 1);

    run = CUDRV_FED(misspelt, "check", "absent.ptx", "-", vecadd);
    assert_holds(run.out, "rett", "1 of 1");
    assert_int_equal(run.status, 2);
}

TEST(a_long_file_is_read_to_its_end) {
    enum { BLANKS = 1 << 20, ROOM = BLANKS + 256 };
    char *ptx = test_malloc(ROOM);
    snprintf(ptx, ROOM, HEADER "%*s.entry last() { ret; }", BLANKS, "");
    finished run = CUDRV_FED(ptx, "check", "-");
    test_free(ptx);
    assert_holds(run.out, "ok           last()");
}

TEST(an_endless_file_is_refused_at_the_limit) {
    skip_without_file("/dev/zero");
    finished run = CUDRV("check", "/dev/zero");
    assert_holds(run.out, "256 MiB");
    assert_int_equal(run.status, 1);
}

TEST(control_characters_do_not_reach_the_terminal) {
    finished run = CUDRV("check", "données\x1b[2J\n\xc2\x9b.ptx");
    assert_holds(run.err, "données\\x1b[2J\\x0a\\x9b.ptx: ");

    run = CUDRV_FED(HEADER ".entry k() { \x1b[2J \a\b\x7f }", "check", "-");
    assert_int_equal(run.status, 1);
    assert_null(strpbrk(run.out, "\x1b\a\b\x7f"));
}

TEST(a_path_may_hold_spaces_and_any_letters) {
    static const char path[] = "données 数据.ptx";
    write_file(path, HEADER ".entry named() { ret; }");
    finished run = CUDRV("check", path);
    remove(path);
    assert_holds(run.out, path, "ok           named()");
}

TEST(a_bad_setting_is_trouble) {
    set_variable("CUDRV_CPU_THREADS", "many");
    finished run = CUDRV("check", vecadd);
    assert_holds(run.err, "CUDRV_CPU_THREADS");
    assert_int_equal(run.status, 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_runs_is_listed_with_its_signatures),
        cmocka_unit_test(a_fatbin_is_checked_by_its_ptx_and_a_cubin_is_refused),
        cmocka_unit_test(every_kind_of_parameter_has_a_spelling),
        cmocka_unit_test(a_module_without_kernels_says_so),
        cmocka_unit_test(an_unsupported_kernel_is_explained_among_those_that_run),
        cmocka_unit_test(bad_ptx_is_shown_with_its_place),
        cmocka_unit_test(an_unreadable_file_is_named_with_the_cause),
        cmocka_unit_test(every_file_is_checked_and_the_worst_outcome_stands),
        cmocka_unit_test(a_long_file_is_read_to_its_end),
        cmocka_unit_test(an_endless_file_is_refused_at_the_limit),
        cmocka_unit_test(control_characters_do_not_reach_the_terminal),
        cmocka_unit_test(a_path_may_hold_spaces_and_any_letters),
        isolated_test(a_bad_setting_is_trouble),
    };
    return RUN_TESTS(tests, argc, argv);
}
