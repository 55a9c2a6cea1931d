/* The claim of MPIX_Quit_claim among real nodes, on a network that loses, repeats and reorders datagrams,
 * while members crash and are terminated by the quits of others. CLAIM_SEEDS gives the number of runs. */
#include "base/compiler.h"
#include "ft/protocol/node.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

enum { WORLD = 7, CONTEXT = 42, MAX_SIZE = 7, MAX_IN_FLIGHT = 512, DEFAULT_SEEDS = 3000, FAULTY_STEPS = 150 };
#define STEP (5 * MILLISECOND)
#define CALM_TIME (90 * SECOND)

struct process {
    struct node node;
    bool has_claimed, has_won, is_gone;
    bool must_exit;
    enum termination_cause cause; /* of its exit */
    bool knows_of_exit[MAX_SIZE];
};

static struct {
    uint64_t seed, random;
    int64_t now;
    uint32_t size;
    struct process processes[MAX_SIZE];
    struct datagram in_flight[MAX_IN_FLIGHT];
    uint32_t in_flight_count;
    bool reports_orderly_exits; /* as mpiexec does, and other launchers do not */
    int wins, claim_datagrams;
} rig;

static uint32_t below(uint32_t bound)
{
    rig.random = rig.random * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(rig.random >> 33) % bound;
}

static struct process_id id_of(uint32_t rank)
{
    return (struct process_id){WORLD, rank};
}

static int count_running_winners(void)
{
    int count = 0;
    for (uint32_t rank = 0; rank < rig.size; rank++)
        count += rig.processes[rank].has_won && !rig.processes[rank].is_gone;
    return count;
}

static void on_send(UNUSED struct node *node, const struct datagram *datagram)
{
    rig.claim_datagrams += datagram->kind == DATAGRAM_CLAIM_REQUEST || datagram->kind == DATAGRAM_CLAIM_QUERY;
    if (rig.in_flight_count < MAX_IN_FLIGHT)
        rig.in_flight[rig.in_flight_count++] = *datagram;
}

static void on_terminated(UNUSED struct node *node, UNUSED uint64_t world, UNUSED struct rank_range ranks,
                          UNUSED enum termination_cause cause)
{
}

static void on_must_terminate(struct node *node, UNUSED const struct termination *termination,
                              UNUSED bool everyone)
{
    struct process *process = &rig.processes[node->setup.self.rank];
    process->must_exit = !process->has_won;
}

static void on_claim_won(struct node *node)
{
    if (count_running_winners() > 0)
        fail_msg("seed %" PRIu64 ": rank %" PRIu64 " is a second winner", rig.seed, node->setup.self.rank);
    rig.processes[node->setup.self.rank].has_won = true;
    rig.wins++;
}

static void create(uint32_t size)
{
    static const struct node_driver driver = {.send = on_send,
                                              .terminated = on_terminated,
                                              .must_terminate = on_must_terminate,
                                              .claim_won = on_claim_won};
    rig.size = size;
    rig.now = SECOND;
    rig.in_flight_count = 0;
    rig.wins = rig.claim_datagrams = 0;
    for (uint32_t rank = 0; rank < size; rank++) {
        rig.processes[rank] = (struct process){0};
        node_create(&rig.processes[rank].node,
                    &(struct node_setup){id_of(rank), size, NEVER, PARTITION_ANCHOR, &driver}, rig.now);
    }
}

static void destroy(void)
{
    for (uint32_t rank = 0; rank < rig.size; rank++)
        node_destroy(&rig.processes[rank].node);
}

/* Each claimant lists the members in another order, as the two groups of an intercommunicator do. */
static void claim(uint32_t rank)
{
    struct process *process = &rig.processes[rank];
    struct process_span members[MAX_SIZE];
    if (process->has_claimed || process->is_gone)
        return;
    for (uint32_t i = 0; i < rig.size; i++)
        members[i] = process_span_of(id_of((rank + i) % rig.size));
    process->has_claimed = true;
    node_claim(&process->node, CONTEXT, members, rig.size, rig.now);
}

static void stop(uint32_t rank, enum termination_cause cause)
{
    if (rig.processes[rank].is_gone)
        return;
    rig.processes[rank].is_gone = true;
    rig.processes[rank].cause = cause;
}

/* A process that has not won quits, with one other in its scope. */
static void quit(uint32_t rank, uint32_t other)
{
    struct process *process = &rig.processes[rank];
    if (process->is_gone || process->has_won || process->must_exit)
        return;
    struct process_span scope[] = {process_span_of(id_of(rank)), process_span_of(id_of(other))};
    node_announce(&process->node, &(struct termination){id_of(rank), TERMINATION_QUIT, 0}, scope, 2, rig.now);
    process->must_exit = true;
}

static void exit_if_flushed(uint32_t rank)
{
    if (rig.processes[rank].must_exit && node_gossip_is_flushed(&rig.processes[rank].node))
        stop(rank, TERMINATION_IN_SCOPE);
}

static void report_exit(uint32_t to, uint32_t of)
{
    struct process *process = &rig.processes[to];
    const struct process *gone = &rig.processes[of];
    if (process->is_gone || !gone->is_gone || process->knows_of_exit[of])
        return;
    bool is_known_to_have_left = node_termination_of(&process->node, id_of(of)) == TERMINATION_IN_SCOPE;
    if (is_known_to_have_left && !rig.reports_orderly_exits)
        return;
    process->knows_of_exit[of] = true;
    node_report(&process->node, id_of(of), gone->cause, false, rig.now);
}

static void deliver(uint32_t index, bool is_lost, bool is_repeated)
{
    struct datagram datagram = rig.in_flight[index];
    if (!is_repeated)
        rig.in_flight[index] = rig.in_flight[--rig.in_flight_count];
    struct process *receiver = &rig.processes[datagram.to.rank];
    if (!is_lost && !receiver->is_gone)
        node_receive(&receiver->node, &datagram, datagram_bytes(&datagram), rig.now);
}

static void pass_time(int64_t time)
{
    rig.now += time;
    for (uint32_t rank = 0; rank < rig.size; rank++)
        if (!rig.processes[rank].is_gone && rig.processes[rank].node.deadline <= rig.now)
            node_tick(&rig.processes[rank].node, rig.now);
}

static void take_faulty_step(uint32_t *faults_left)
{
    uint32_t rank = below(rig.size), other = below(rig.size), choice = below(100);
    if (choice < 10) {
        claim(rank);
    } else if (choice < 14 && *faults_left > 0) {
        --*faults_left;
        /* Low ranks are the arbiters. */
        if (below(2))
            stop(below(rank + 1), TERMINATION_SIGNAL);
        else
            quit(below(rank + 1), other);
    } else if (choice < 40) {
        report_exit(rank, other);
    } else if (choice < 45) {
        exit_if_flushed(rank);
    } else if (choice < 60) {
        pass_time(STEP);
    } else if (rig.in_flight_count > 0) {
        uint32_t fate = below(10);
        deliver(below(rig.in_flight_count), fate < 2, fate == 2);
    }
}

static void run_calmly(void)
{
    for (int64_t end = rig.now + CALM_TIME; rig.now < end; pass_time(SECOND / 3)) {
        while (rig.in_flight_count > 0)
            deliver(0, false, false);
        for (uint32_t rank = 0; rank < rig.size; rank++) {
            if (rig.processes[rank].must_exit)
                stop(rank, TERMINATION_IN_SCOPE);
            for (uint32_t other = 0; other < rig.size; other++)
                report_exit(rank, other);
        }
    }
}

/* Rules: CLAIM-1, CLAIM-8, CLAIM-9 */
static void there_is_one_running_winner_whatever_is_lost_and_whoever_dies(UNUSED void **state)
{
    const char *variable = getenv("CLAIM_SEEDS");
    uint64_t seeds = variable ? strtoull(variable, NULL, 10) : DEFAULT_SEEDS;
    int runs_with_a_successor = 0;
    for (rig.seed = 1; rig.seed <= seeds; rig.seed++) {
        rig.random = rig.seed;
        create(2 + below(MAX_SIZE - 1));
        rig.reports_orderly_exits = below(2);
        uint32_t faults_left = below(rig.size);
        for (uint32_t step = 0; step < FAULTY_STEPS * rig.size / 2; step++)
            take_faulty_step(&faults_left);
        run_calmly();
        bool has_claimant = false;
        for (uint32_t rank = 0; rank < rig.size; rank++)
            has_claimant |= rig.processes[rank].has_claimed && !rig.processes[rank].is_gone;
        if (has_claimant && count_running_winners() != 1)
            fail_msg("seed %" PRIu64 ": claimants wait, and nobody has won", rig.seed);
        runs_with_a_successor += rig.wins > 1;
        destroy();
    }
    assert_true(runs_with_a_successor > 0);
}

static void without_faults_each_claimant_sends_one_datagram(UNUSED void **state)
{
    create(MAX_SIZE);
    for (uint32_t rank = 1; rank < MAX_SIZE; rank++)
        claim(rank);
    run_calmly();
    assert_int_equal(rig.claim_datagrams, MAX_SIZE - 1);
    assert_true(rig.processes[1].has_won);
    assert_true(process_id_equal(node_claim_holder(&rig.processes[2].node), id_of(1)));
    destroy();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(there_is_one_running_winner_whatever_is_lost_and_whoever_dies),
        cmocka_unit_test(without_faults_each_claimant_sends_one_datagram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
