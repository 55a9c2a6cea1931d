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

/* The argument has a bit for each rank. */
static void start(unsigned on_second)
{
    host = (struct host){0};
    for (int rank = 0; rank < RANKS; rank++) {
        host.processor_of[rank] = (int)(on_second >> rank & 1);
        host.ranks_on[host.processor_of[rank]]++;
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
        bool is_on_assigned = *processor == rank / 2 % PROCESSORS;
        if (processor_balance_judge(&host.balances[rank], is_on_assigned, began, ended) == BALANCE_STAY)
            continue;
        host.ranks_on[*processor]--;
        *processor = 1 - *processor;
        host.ranks_on[*processor]++;
        host.moves++;
    }
    return 100 * matching / length;
}

static void any_placement_becomes_even_and_stays_so(UNUSED void **state)
{
    for (unsigned on_second = 0; on_second < 1U << RANKS; on_second++) {
        start(on_second);
        run(10 * MILLISECOND, 0);
        host.moves = 0;
        assert_in_range(run(MILLISECOND, RANKS / 2), 95, 105);
        assert_int_equal(host.moves, 0);
    }
}

static void ranks_keep_away_from_a_process_that_computes(UNUSED void **state)
{
    start(0);
    host.foreign_turn[1] = 3 * MILLISECOND;
    run(500 * MILLISECOND, 0);
    assert_in_range(run(SECOND, RANKS), 90, 100);
}

static void a_thread_keeps_its_affinity_mask(UNUSED void **state)
{
    cpu_set_t before, after;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    for (int processor = 0; processor < CPU_SETSIZE; processor++)
        processor_balance_move(processor);
    assert_int_equal(sched_getaffinity(0, sizeof after, &after), 0);
    assert_true(CPU_EQUAL(&before, &after));
}

static void each_processor_is_assigned_as_many_ranks(UNUSED void **state)
{
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (uint32_t share = 1; share <= 5; share++) {
        uint32_t ranks = share * (uint32_t)CPU_COUNT(&allowed), ranks_on[CPU_SETSIZE] = {0};
        for (uint32_t rank = 0; rank < ranks; rank++) {
            int processor = processor_balance_assign(rank, ranks);
            assert_in_range(processor, 0, CPU_SETSIZE - 1);
            ranks_on[processor]++;
        }
        for (int processor = 0; processor < CPU_SETSIZE; processor++)
            assert_int_equal(ranks_on[processor], CPU_ISSET(processor, &allowed) ? share : 0);
    }
}

static void a_thread_moves(UNUSED void **state)
{
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    /* Linux may move it again at once. */
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        int tries = 0;
        for (; CPU_ISSET(processor, &allowed) && sched_getcpu() != processor && tries < 100; tries++)
            processor_balance_move(processor);
        assert_in_range(tries, 0, 99);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_placement_becomes_even_and_stays_so),
        cmocka_unit_test(ranks_keep_away_from_a_process_that_computes),
        cmocka_unit_test(each_processor_is_assigned_as_many_ranks),
        cmocka_unit_test(a_thread_moves),
        cmocka_unit_test(a_thread_keeps_its_affinity_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
