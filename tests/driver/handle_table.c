/* What would take hours through the API. The table's source is included to reach its slots. */
#include "api/handle.c" /* NOLINT(bugprone-suspicious-include) */

#include "support/support.h"

static void close_slot(handle_slot *slot) {
    handle_kill(slot);
    assert_true(handle_release(slot));
}

TEST(a_slot_is_reused_until_its_generations_run_out) {
    object *target = (object *)&test_error;
    handle_slot *slot = handle_reserve();
    uint64_t first = handle_open(slot, HANDLE_BUFFER, target);
    close_slot(slot);
    assert_ptr_equal(handle_reserve(), slot);

    slot->state = (uint64_t)(UINT32_MAX - 1) << GENERATION_SHIFT;
    uint64_t last = handle_open(slot, HANDLE_BUFFER, target);
    assert_null(handle_acquire(first, HANDLE_BUFFER));
    assert_ptr_equal(handle_acquire(last, HANDLE_BUFFER), target);
    assert_false(handle_release(slot));
    close_slot(slot);
    assert_ptr_not_equal(handle_reserve(), slot);
    assert_null(handle_acquire(last, HANDLE_BUFFER));
}

TEST(a_full_table_refuses) {
    slots_used = MOST_SLOTS;
    assert_null(handle_reserve());
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_is_reused_until_its_generations_run_out),
        isolated_test(a_full_table_refuses),
    };
    return RUN_TESTS(tests, argc, argv);
}
