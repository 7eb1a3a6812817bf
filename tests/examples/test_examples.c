/* The example programs, run as a user would, on the device under test. */
#include "support/process.h"

#define RUN(...) run_program("", (const char *[]){__VA_ARGS__, NULL})

static const char *device_name(void) {
    static cudrv_device_info info;
    assert_ok(cudrv_device_describe(test_device(), &info, &test_error));
    return info.name;
}

static const char *output_of(finished run) {
    assert_string_equal(run.err, "");
    assert_int_equal(run.status, 0);
    return run.out;
}

TEST(vecadd_adds) {
    assert_holds(output_of(RUN(VECADD)), device_name(), "1000000 of 1000000 elements are correct");
}

TEST(the_pipeline_is_timed_and_correct) {
    assert_holds(output_of(RUN(PIPELINE, "3")), device_name(),
                 "One buffer: ", "Two buffers: ", "3 chunks of 1 MiB are correct");
}

TEST(crossover_gives_a_verdict_on_the_device) {
    const char *out = output_of(RUN(CROSSOVER, "1024"));
    char wins[300], loses[300];
    snprintf(wins, sizeof wins, "%s beats the loop from", device_name());
    snprintf(loses, sizeof loses, "%s does not beat the loop", device_name());
    assert_holds(out, "\n      1024 ", strstr(out, wins) ? wins : loses);
}

TEST(a_bad_count_gets_the_usage) {
    static const char *const counts[] = {"0", "-1", "", "3x", "99999999999"};
    for (size_t i = 0; i < LENGTH_OF(counts); i++) {
        finished run = RUN(PIPELINE, counts[i]);
        assert_int_equal(run.status, 1);
        assert_holds(run.err, "usage: ", "[CHUNKS]");
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vecadd_adds),
        cmocka_unit_test(the_pipeline_is_timed_and_correct),
        cmocka_unit_test(crossover_gives_a_verdict_on_the_device),
        cmocka_unit_test(a_bad_count_gets_the_usage),
    };
    set_variable("CUDRV_FORCE_CPU", test_device() == CUDRV_DEVICE_CPU ? "1" : NULL);
    return RUN_TESTS(tests, argc, argv);
}
