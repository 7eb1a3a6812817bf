/* Copies between buffers, in one and two dimensions, and fills. */
#include "fixture.h"

enum { KINDS = 3 }; /* as flags: device, pinned and managed */

static cudrv_buffer text_buffer(cudrv_context context, uint32_t kind, const char *text) {
    cudrv_buffer buffer = new_buffer(context, strlen(text), kind);
    assert_ok(cudrv_buffer_write(buffer, 0, text, strlen(text), &test_error));
    return buffer;
}

/* The text lasts until the next call. */
static const char *text_of(cudrv_buffer buffer, cudrv_stream stream) {
    static char text[64];
    uint64_t size;
    assert_ok(cudrv_buffer_size(buffer, &size, &test_error));
    assert_true(size < sizeof text);
    assert_ok(cudrv_buffer_read_on(buffer, 0, text, size, stream, &test_error));
    text[size] = '\0';
    return text;
}

TEST(every_kind_copies_to_every_kind) {
    cudrv_stream stream = new_stream(shared_context());
    for (uint32_t pair = 0; pair < KINDS * KINDS; pair++) {
        cudrv_buffer source = text_buffer(shared_context(), pair / KINDS, "abcdefgh");
        cudrv_buffer target = text_buffer(shared_context(), pair % KINDS, "........");
        assert_ok(cudrv_buffer_copy(target, 1, source, 3, 5, stream, &test_error));
        assert_string_equal(text_of(target, stream), ".defgh..");
    }
}

TEST(uploads_fills_and_downloads_queue_without_waiting) {
    trail digits = new_trail(shared_context());
    cudrv_buffer pinned = new_buffer(shared_context(), 12, CUDRV_BUFFER_PINNED);
    uint32_t *words = host_address(pinned);
    words[0] = 4;
    gate closed = new_gate(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    hold(closed, stream);
    assert_ok(cudrv_buffer_copy(digits.number, 0, pinned, 0, 4, stream, &test_error));
    append(digits, 2, stream);
    assert_ok(cudrv_buffer_copy(pinned, 4, digits.number, 0, 4, stream, &test_error));
    assert_ok(cudrv_buffer_fill(digits.number, 0, 4, 77, 4, stream, &test_error));
    assert_ok(cudrv_buffer_copy(pinned, 8, digits.number, 0, 4, stream, &test_error));
    release(closed);
    assert_ok(cudrv_stream_sync(stream, &test_error));
    assert_int_equal(words[1], 42);
    assert_int_equal(words[2], 77);
}

TEST(a_write_on_a_stream_comes_after_its_work_and_is_complete) {
    trail digits = new_trail(shared_context());
    cudrv_stream stream = new_stream(shared_context());
    append(digits, 1, stream);
    uint32_t word = 42;
    assert_ok(cudrv_buffer_write_on(digits.number, 0, &word, 4, stream, &test_error));
    assert_true(stream_is_done(stream));
    assert_int_equal(first_word(digits.number), 42);
}

TEST(a_buffer_copies_to_itself_only_without_overlap) {
    cudrv_buffer buffer = text_buffer(shared_context(), 0, "abcdefgh");
    assert_invalid(cudrv_buffer_copy(buffer, 3, buffer, 0, 4, OWN_STREAM, &test_error), "overlap");
    assert_invalid(cudrv_buffer_copy(buffer, 0, buffer, 3, 4, OWN_STREAM, &test_error), "overlap");
    assert_invalid(
        cudrv_buffer_copy(new_view(buffer, 2, 4), 0, buffer, 2, 1, OWN_STREAM, &test_error),
        "overlap");
    assert_invalid(cudrv_buffer_copy_across(buffer, 3, buffer, 0, 4, &test_error), "overlap");
    assert_ok(cudrv_buffer_copy(buffer, 4, buffer, 0, 4, OWN_STREAM, &test_error));
    assert_string_equal(text_of(buffer, OWN_STREAM), "abcdabcd");
}

TEST(a_copy_that_leaves_either_buffer_is_refused) {
    static const uint64_t ranges[][2] = {{0, 5}, {4, 1}, {5, 0}, {UINT64_MAX, 2}, {2, UINT64_MAX}};
    cudrv_buffer four = text_buffer(shared_context(), 0, "abcd");
    cudrv_buffer eight = text_buffer(shared_context(), 0, "........");
    for (size_t i = 0; i < LENGTH_OF(ranges); i++) {
        uint64_t at = ranges[i][0], size = ranges[i][1];
        cudrv_error *error = &test_error;
        assert_out_of_range(cudrv_buffer_copy(four, at, eight, 0, size, OWN_STREAM, error), "size");
        assert_out_of_range(cudrv_buffer_copy(eight, 0, four, at, size, OWN_STREAM, error), "size");
        assert_out_of_range(cudrv_buffer_copy_across(four, at, eight, 0, size, error), "size");
        assert_out_of_range(cudrv_buffer_copy_across(eight, 0, four, at, size, error), "size");
        assert_out_of_range(cudrv_buffer_fill(four, at, size, 0, 1, OWN_STREAM, error), "size");
    }
    assert_string_equal(text_of(four, OWN_STREAM), "abcd");
    assert_string_equal(text_of(eight, OWN_STREAM), "........");
}

TEST(copying_and_filling_nothing_succeeds) {
    cudrv_buffer buffer = text_buffer(shared_context(), 0, "abcd");
    cudrv_copy_2d no_rows = {buffer, 0, 2, buffer, 0, 2, .row_bytes = 2, .rows = 0};
    cudrv_copy_2d empty_rows = {buffer, 0, 0, buffer, 0, 0, .row_bytes = 0, .rows = 2};
    assert_ok(cudrv_buffer_copy(buffer, 4, buffer, 4, 0, OWN_STREAM, &test_error));
    assert_ok(cudrv_buffer_copy_across(buffer, 1, buffer, 1, 0, &test_error));
    assert_ok(cudrv_buffer_copy_2d(&no_rows, OWN_STREAM, &test_error));
    assert_ok(cudrv_buffer_copy_2d(&empty_rows, OWN_STREAM, &test_error));
    assert_ok(cudrv_buffer_fill(buffer, 4, 0, 0, 4, OWN_STREAM, &test_error));
    assert_ok(cudrv_buffer_write_on(buffer, 4, NULL, 0, OWN_STREAM, &test_error));
    assert_ok(cudrv_buffer_read_on(buffer, 4, NULL, 0, OWN_STREAM, &test_error));
    assert_string_equal(text_of(buffer, OWN_STREAM), "abcd");
}

TEST(only_a_copy_across_joins_two_contexts) {
    cudrv_context other = open_context();
    for (uint32_t pair = 0; pair < KINDS * KINDS; pair++) {
        cudrv_buffer source = text_buffer(shared_context(), pair / KINDS, "abcd");
        cudrv_buffer target = text_buffer(other, pair % KINDS, "....");
        assert_foreign(cudrv_buffer_copy(target, 0, source, 0, 4, OWN_STREAM, &test_error));
        /* The copy has to come after both. */
        assert_ok(cudrv_buffer_fill(source, 3, 1, '!', 1, OWN_STREAM, &test_error));
        assert_ok(cudrv_buffer_fill(target, 0, 4, '-', 1, OWN_STREAM, &test_error));
        assert_ok(cudrv_buffer_copy_across(target, 1, source, 2, 2, &test_error));
        assert_string_equal(text_of(target, new_stream(other)), "-c!-");
    }
    assert_ok(cudrv_context_destroy(other, &test_error));
}

TEST(a_rectangle_copies_between_every_two_kinds) {
    cudrv_stream stream = new_stream(shared_context());
    for (uint32_t pair = 0; pair < KINDS * KINDS; pair++) {
        /* Both last rows end with their buffers, short of a whole pitch. */
        cudrv_copy_2d copy = {.target = text_buffer(shared_context(), pair / KINDS, "........."),
                              .target_offset = 1,
                              .target_pitch = 3,
                              .source =
                                  text_buffer(shared_context(), pair % KINDS, "abcdeABCDE0123"),
                              .source_offset = 2,
                              .source_pitch = 5,
                              .row_bytes = 2,
                              .rows = 3};
        assert_ok(cudrv_buffer_copy_2d(&copy, stream, &test_error));
        assert_string_equal(text_of(copy.target, stream), ".cd.CD.23");
    }
}

static cudrv_status try_2d(cudrv_copy_2d copy) {
    return cudrv_buffer_copy_2d(&copy, OWN_STREAM, &test_error);
}

/* The target, its offset and pitch; the same of the source; the row's bytes, and the rows. */
#define RECTANGLE(...) ((cudrv_copy_2d){__VA_ARGS__, {0}})

TEST(rectangles_in_one_buffer_may_interleave_but_not_overlap) {
    cudrv_buffer buffer = text_buffer(shared_context(), 0, "ab..cd..ef..");
    assert_invalid(try_2d(RECTANGLE(buffer, 1, 4, buffer, 0, 4, 2, 3)), "overlap");
    assert_invalid(try_2d(RECTANGLE(buffer, 2, 3, buffer, 0, 4, 2, 3)), "overlap");
    assert_ok(try_2d(RECTANGLE(buffer, 2, 4, buffer, 0, 4, 2, 3)));
    assert_string_equal(text_of(buffer, OWN_STREAM), "ababcdcdefef");
}

TEST(bad_rectangles_are_refused) {
    cudrv_buffer a = text_buffer(shared_context(), 0, "........");
    cudrv_buffer b = text_buffer(shared_context(), 0, "abcdefgh");
    assert_invalid(try_2d(RECTANGLE(a, 0, 1, b, 0, 2, 2, 2)), "pitch");
    assert_invalid(try_2d(RECTANGLE(a, 0, 2, b, 0, 1, 2, 2)), "pitch");
    assert_out_of_range(try_2d(RECTANGLE(a, 1, 3, b, 0, 3, 2, 3)), "8");
    assert_out_of_range(try_2d(RECTANGLE(a, 0, 3, b, 1, 3, 2, 3)), "8");
    assert_out_of_range(try_2d(RECTANGLE(a, 0, 1ULL << 63, b, 0, 2, 2, 3)), "8");
    assert_out_of_range(try_2d(RECTANGLE(a, 0, 2, b, 0, 2, 2, (1ULL << 63) + 1)), "8");
    assert_out_of_range(try_2d(RECTANGLE(a, UINT64_MAX, 2, b, 0, 2, 2, 2)), "8");
    assert_invalid(cudrv_buffer_copy_2d(NULL, OWN_STREAM, &test_error), "null");
    cudrv_copy_2d copy = RECTANGLE(a, 0, 2, b, 0, 2, 2, 2);
    copy.reserved[3] = 1;
    assert_invalid(try_2d(copy), "reserved");
    assert_string_equal(text_of(a, OWN_STREAM), "........");
}

TEST(a_fill_repeats_the_low_bytes_of_its_pattern) {
    static const char *const filled[] = {[1] = "........aaaaaaaaaaaaaaaa.",
                                         [2] = "........abababababababab.",
                                         [4] = "........abcdabcdabcdabcd.",
                                         [8] = "........abcdefghabcdefgh."};
    cudrv_stream stream = new_stream(shared_context());
    for (uint32_t kind = 0; kind < KINDS; kind++) {
        for (uint32_t width = 1; width <= 8; width *= 2) {
            cudrv_buffer buffer = text_buffer(shared_context(), kind, ".........................");
            assert_ok(
                cudrv_buffer_fill(buffer, 8, 16, 0x6867666564636261, width, stream, &test_error));
            assert_string_equal(text_of(buffer, stream), filled[width]);
        }
    }
}

TEST(a_large_fill_reaches_every_word) {
    enum { COUNT = 300001 };
    cudrv_buffer buffer = new_buffer(shared_context(), COUNT * 8, CUDRV_BUFFER_PINNED);
    const uint64_t *words = host_address(buffer), patterns[] = {0x0123456789ABCDEF, UINT64_MAX};
    for (size_t i = 0; i < LENGTH_OF(patterns); i++) {
        assert_ok(cudrv_buffer_fill(buffer, 0, COUNT * 8, patterns[i], 8, OWN_STREAM, &test_error));
        assert_ok(cudrv_context_sync(shared_context(), &test_error));
        assert_int_equal(words[0], patterns[i]);
        assert_int_equal(memcmp(words, words + 1, (COUNT - 1) * sizeof *words), 0);
    }
}

TEST(a_fill_is_aligned_to_the_memory_and_not_to_a_view) {
    cudrv_buffer buffer = text_buffer(shared_context(), 0, "............");
    cudrv_buffer view = new_view(buffer, 1, 11);
    assert_invalid(cudrv_buffer_fill(buffer, 2, 4, 0, 4, OWN_STREAM, &test_error), "multiple");
    assert_invalid(cudrv_buffer_fill(buffer, 0, 6, 0, 4, OWN_STREAM, &test_error), "multiple");
    assert_invalid(cudrv_buffer_fill(view, 0, 4, 0, 4, OWN_STREAM, &test_error), "multiple");
    assert_invalid(cudrv_buffer_fill(buffer, 0, 12, 0, 0, OWN_STREAM, &test_error), "1, 2, 4 or 8");
    assert_invalid(cudrv_buffer_fill(buffer, 0, 12, 0, 3, OWN_STREAM, &test_error), "1, 2, 4 or 8");
    assert_ok(cudrv_buffer_fill(view, 3, 4, 0x64636261, 4, OWN_STREAM, &test_error));
    assert_string_equal(text_of(buffer, OWN_STREAM), "....abcd....");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        fresh_test(every_kind_copies_to_every_kind),
        fresh_test(uploads_fills_and_downloads_queue_without_waiting),
        fresh_test(a_write_on_a_stream_comes_after_its_work_and_is_complete),
        fresh_test(a_buffer_copies_to_itself_only_without_overlap),
        fresh_test(a_copy_that_leaves_either_buffer_is_refused),
        fresh_test(copying_and_filling_nothing_succeeds),
        fresh_test(only_a_copy_across_joins_two_contexts),
        fresh_test(a_rectangle_copies_between_every_two_kinds),
        fresh_test(rectangles_in_one_buffer_may_interleave_but_not_overlap),
        fresh_test(bad_rectangles_are_refused),
        fresh_test(a_fill_repeats_the_low_bytes_of_its_pattern),
        fresh_test(a_large_fill_reaches_every_word),
        fresh_test(a_fill_is_aligned_to_the_memory_and_not_to_a_view),
    };
    return RUN_TESTS(tests, argc, argv);
}
