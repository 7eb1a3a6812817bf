/* The command line itself. */
#include "command.h"

#include <stdio.h>

static void assert_misuse(finished run, const char *complaint) {
    assert_int_equal(run.status, 2);
    assert_string_equal(run.out, "");
    assert_holds(run.err, complaint, "usage: cudrv");
}

static void assert_help(finished run) {
    assert_int_equal(run.status, 0);
    assert_string_equal(run.err, "");
    assert_holds(run.out, "cudrv info", "cudrv check", "Exit status");
}

TEST(help_is_given_wherever_it_is_asked_for) {
    assert_help(CUDRV("--help"));
    assert_help(CUDRV("-h"));
    assert_help(CUDRV("help"));
    assert_help(CUDRV("info", "--help"));
    assert_help(CUDRV("check", "some.ptx", "--help"));
}

TEST(version_is_the_headers) {
    char expected[64];
    snprintf(expected, sizeof expected, "cudrv %d.%d.%d\n", CUDRV_VERSION_MAJOR,
             CUDRV_VERSION_MINOR, CUDRV_VERSION_PATCH);
    finished run = CUDRV("--version");
    assert_int_equal(run.status, 0);
    assert_string_equal(run.out, expected);
}

TEST(misuse_is_named) {
    assert_misuse(CUDRV(NULL), "cudrv check");
    assert_misuse(CUDRV("inform"), "inform: no such command");
    assert_misuse(CUDRV("info", "--jsno"), "--jsno: info takes only --json");
    assert_misuse(CUDRV("check"), "at least one PTX file");
    assert_misuse(CUDRV("check", "--json", "some.ptx"), "--json: check has no such option");
    assert_misuse(CUDRV("\x1b[2J"), "\\x1b[2J: no such command");
}

TEST(output_that_is_lost_is_a_failure) {
    skip_without_file("/dev/full");
    finished run =
        run_program_into("/dev/full", (const char *[]){CUDRV_COMMAND, "--version", NULL});
    assert_int_equal(run.status, 2);
    assert_holds(run.err, "standard output: No space left");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_is_given_wherever_it_is_asked_for),
        cmocka_unit_test(version_is_the_headers),
        cmocka_unit_test(misuse_is_named),
        cmocka_unit_test(output_that_is_lost_is_a_failure),
    };
    return RUN_TESTS(tests, argc, argv);
}
