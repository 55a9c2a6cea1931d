/* Ranks that take turns on simulated processors, where a yield lasts as long as the others there take. */
#include "base/clock.h"
#include "base/compiler.h"
#include "core/progress/processor_balance.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <sched.h>
#include <stdlib.h>

enum { RANKS = 8, PROCESSORS = 2 };
#define TURN (3 * MICROSECOND)

static struct host {
    struct processor_balance balances[RANKS];
    int processor_of[RANKS];
    int64_t clocks[RANKS];
    int ranks_on[PROCESSORS];
    int64_t foreign_turn[PROCESSORS]; /* of a process that computes there */
    int moves;
} host;

static void start(int ranks_on_first)
{
    host = (struct host){.ranks_on = {ranks_on_first, RANKS - ranks_on_first}};
    for (int rank = 0; rank < RANKS; rank++) {
        host.processor_of[rank] = rank < ranks_on_first ? 0 : 1;
        host.clocks[rank] = SECOND;
    }
}

/* Returns the percentage of the time in which the first processor had so many ranks. */
static int64_t run(int64_t length, int ranks_on_first)
{
    static unsigned seed = 1;
    int64_t end = host.clocks[0] + length, matching = 0;
    while (host.clocks[0] < end) {
        int rank = 0;
        for (int other = 1; other < RANKS; other++)
            if (host.clocks[other] < host.clocks[rank])
                rank = other;
        int *processor = &host.processor_of[rank];
        int64_t began = host.clocks[rank] + TURN;
        int64_t ended = began + (host.ranks_on[*processor] - 1) * TURN + host.foreign_turn[*processor] +
                        rand_r(&seed) % MICROSECOND;
        if (rank == 0 && host.ranks_on[0] == ranks_on_first)
            matching += ended - host.clocks[rank];
        host.clocks[rank] = ended;
        if (processor_balance_judge(&host.balances[rank], began, ended) == BALANCE_STAY)
            continue;
        host.ranks_on[*processor]--;
        *processor = 1 - *processor;
        host.ranks_on[*processor]++;
        host.moves++;
    }
    return 100 * matching / length;
}

static void any_placement_becomes_even_and_trials_become_rare(UNUSED void **state)
{
    for (int ranks_on_first = RANKS / 2; ranks_on_first <= RANKS; ranks_on_first++) {
        start(ranks_on_first);
        run(100 * MILLISECOND, 0);
        assert_in_range(run(500 * MILLISECOND, RANKS / 2), 95, 100);
        host.moves = 0;
        run(500 * MILLISECOND, 0);
        assert_in_range(host.moves, 1, 100);
    }
}

static void ranks_keep_away_from_a_process_that_computes(UNUSED void **state)
{
    start(RANKS);
    host.foreign_turn[1] = 3 * MILLISECOND;
    run(500 * MILLISECOND, 0);
    assert_in_range(run(SECOND, RANKS), 90, 100);
}

static void a_thread_keeps_its_affinity_mask(UNUSED void **state)
{
    cpu_set_t before, after;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    bool has_moved = false;
    int first = sched_getcpu();
    struct processor_balance balance = {0};
    for (int move = 0; move < 10; move++) {
        processor_balance_move(&balance, move % 2 ? BALANCE_GO_BACK : BALANCE_TRY_ANOTHER, move);
        has_moved |= sched_getcpu() != first;
    }
    assert_int_equal(sched_getaffinity(0, sizeof after, &after), 0);
    assert_true(CPU_EQUAL(&before, &after));
    assert_int_equal(has_moved, CPU_COUNT(&before) > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_placement_becomes_even_and_trials_become_rare),
        cmocka_unit_test(ranks_keep_away_from_a_process_that_computes),
        cmocka_unit_test(a_thread_keeps_its_affinity_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
