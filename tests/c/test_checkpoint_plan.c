/* Where the copies of a checkpoint go, and how often one is due. */
#include "base/clock.h"
#include "core/checkpoint/placement.h"
#include "core/checkpoint/save_interval.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

/* `hosts` has a letter for each rank's store, and `holders` a digit for its holder, or a dash. */
static void check_holders(const char *hosts, const char *holders)
{
    struct color_runs stores = {0};
    int count = (int)strlen(hosts);
    for (int rank = 0; rank < count; rank++)
        color_runs_add(&stores, (uint64_t)hosts[rank], rank, 0);
    for (int self = 0; self < count; self++) {
        struct placement placement = placement_create(&stores, (uint64_t)hosts[self], true);
        for (int rank = 0; rank < count; rank++) {
            int holder = holders[rank] == '-' ? NO_HOLDER : holders[rank] - '0';
            bool is_held_here = holder != NO_HOLDER && hosts[holder] == hosts[self];
            assert_int_equal(placement_has_first_copy(&placement, rank), hosts[rank] == hosts[self]);
            assert_int_equal(placement_holder_here(&placement, rank), is_held_here ? holder : NO_HOLDER);
            if (rank == self)
                assert_int_equal(placement_holder_of(&placement, rank), holder);
        }
        placement_destroy(&placement);
    }
    color_runs_clear(&stores);
}

/* Rules: SAVE-2 */
static void a_second_copy_goes_to_the_next_host_in_the_order_of_the_ranks(UNUSED void **state)
{
    check_holders("a", "-");
    check_holders("aaa", "---");
    check_holders("ccaabb", "234501");
    check_holders("abcabc", "120453");
    check_holders("aaaaabb", "5656501");
}

/* Rules: SAVE-18 */
static void the_interval_is_that_of_daly(UNUSED void **state)
{
    const int64_t hour = 3600 * SECOND;
    assert_int_equal(save_interval_by_daly(SECOND, 24 * hour) / MILLISECOND, 415025);
    /* The ratio is 1/4, so the estimate is 1 + 1/6 + 1/36 - 1/2 of the MTBF. */
    assert_int_equal((save_interval_by_daly(18 * hour, 36 * hour) + SECOND / 2) / SECOND, 25 * 3600);
    assert_int_equal(save_interval_by_daly(2 * hour, hour), hour);
    assert_int_equal(save_interval_by_daly(0, hour), 0);
    assert_int_equal(save_interval_by_daly(SECOND, NEVER), NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_copy_goes_to_the_next_host_in_the_order_of_the_ranks),
        cmocka_unit_test(the_interval_is_that_of_daly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
