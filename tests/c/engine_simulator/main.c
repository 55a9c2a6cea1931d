/* Usage: engine_simulator FIRST_SEED COUNT */
#include "core/datatype/predefined.h"
#include "core/engine/transfer.h"
#include "model.h"
#include "network.h"
#include "simulation.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_STEPS = 500, MAX_CALM_ROUNDS = 10000, QUIET_ROUNDS = 3, FIRST_CONTEXT_ID = 100 };
/* Far less than a real job's, so that short messages use it up. */
enum { CREDIT = 16 * 1024 };

static int rank_of(const struct process *process)
{
    return (int)process->contact.id.rank;
}

/* As the control plane does, this picks one of the two ends to terminate. */
static void on_channel_lost(struct process *process)
{
    struct simulated_rank *own = &simulation.ranks[rank_of(process->engine->self)];
    struct simulated_rank *other = &simulation.ranks[rank_of(process)];
    if (!own->is_open || !other->is_open || own->must_terminate || other->must_terminate)
        return;
    struct simulated_rank *loser = one_in(2) ? own : other;
    loser->must_terminate = true;
}

static struct contact contact_of(int rank)
{
    return (struct contact){.id = {.world = 1, .rank = (uint64_t)rank}};
}

static void open_rank(int index)
{
    struct simulated_rank *rank = &simulation.ranks[index];
    struct engine_setup setup = {.self = contact_of(index),
                                 .world_size = (uint32_t)simulation.rank_count,
                                 .clock = &virtual_clock,
                                 .random_source = &seeded_random_source,
                                 .channel_lost = on_channel_lost};
    require(engine_open(&rank->engine, &setup) == MPI_SUCCESS, "an engine does not open");
    rank->engine.initial_credit = CREDIT;
    rank->is_open = true;
    rank->must_terminate = false;
    engine_add_transport(&rank->engine, network_open_transport(index));
    model_register_handlers(index);
    for (int peer = 0; peer < simulation.rank_count; peer++) {
        struct contact contact = contact_of(peer);
        rank->processes[peer] = process_get(&rank->engine, contact.id);
        process_set_contact(rank->processes[peer], &contact);
    }
    for (int context = 0; context < CONTEXT_COUNT; context++)
        rank->contexts[context] = context_open(&rank->engine, FIRST_CONTEXT_ID + context);
}

/* To its peers this is a crash: frames that the channels hold back are lost. */
static void close_rank(int index)
{
    struct simulated_rank *rank = &simulation.ranks[index];
    if (!rank->is_open)
        return;
    rank->is_open = false;
    engine_close(&rank->engine);
    model_check_all_complete(index);
}

/* Each termination and revocation reaches each rank at a time of its own, as gossip would bring it. */
static void deliver_ft_events(struct simulated_rank *rank)
{
    for (int peer = 0; peer < simulation.rank_count; peer++) {
        if (!simulation.ranks[peer].is_open && (simulation.is_calm || one_in(8)))
            engine_mark_terminated(rank->processes[peer],
                                   one_in(2) ? TERMINATION_SIGNAL : TERMINATION_SILENCE);
    }
    for (int context = 0; context < CONTEXT_COUNT; context++) {
        if (simulation.is_revoked[context] && (simulation.is_calm || one_in(8)))
            transfer_fail_context(&rank->engine, FIRST_CONTEXT_ID + context, MPIX_ERR_REVOKED);
    }
}

/* Returns whether anything happened. */
static bool poll_rank(int index)
{
    struct simulated_rank *rank = &simulation.ranks[index];
    if (!rank->is_open)
        return false;
    if (rank->must_terminate) {
        close_rank(index);
        return true;
    }
    deliver_ft_events(rank);
    /* A single pass leaves frames waiting, so that calls come between them. */
    if (!simulation.is_calm && one_in(2))
        return progress_poll_frames(&rank->engine.progress);
    return progress_poll(&rank->engine.progress);
}

static void inject_fault(int rank)
{
    if (one_in(3))
        network_break_connection();
    else if (one_in(2))
        close_rank(rank);
    else
        simulation.is_revoked[draw(0, CONTEXT_COUNT - 1)] = true;
}

static void run_random_steps(void)
{
    bool has_faults = !one_in(3);
    int receive_odds = draw(2, 10); /* with few receives, unexpected messages pile up */
    for (int steps = draw(1, MAX_STEPS); steps > 0; steps--) {
        int rank = draw(0, simulation.rank_count - 1);
        simulation.now += draw(0, 40) * MICROSECOND;
        if (!simulation.ranks[rank].is_open || one_in(2))
            poll_rank(rank);
        else if (has_faults && one_in(100))
            inject_fault(rank);
        else if (has_faults && one_in(12))
            model_abandon(rank);
        else if (one_in(12))
            model_cancel(rank);
        else if (one_in(12))
            model_send_active_message(rank);
        else if (one_in(8))
            model_probe(rank);
        else if (one_in(receive_odds))
            model_receive(rank);
        else
            model_send(rank);
        model_check_step();
    }
}

static void poll_until_quiet(void)
{
    int quiet_rounds = 0;
    for (int round = 0; quiet_rounds < QUIET_ROUNDS; round++) {
        require(round < MAX_CALM_ROUNDS, "the calm phase does not converge");
        uint64_t activity = network_activity();
        bool busy = false;
        simulation.now += MILLISECOND; /* longer than any delay */
        for (int rank = 0; rank < simulation.rank_count; rank++) {
            busy |= poll_rank(rank);
            model_check_step();
        }
        quiet_rounds = busy || network_activity() != activity ? 0 : quiet_rounds + 1;
    }
}

static void run_calm_phase(void)
{
    simulation.is_calm = true;
    poll_until_quiet();
    model_check_nothing_left_to_match();
    model_receive_the_rest();
    poll_until_quiet();
    model_cancel_the_rest();
    model_check_outcome();
    for (int rank = 0; rank < simulation.rank_count; rank++) {
        const struct engine *engine = &simulation.ranks[rank].engine;
        require(!simulation.ranks[rank].is_open || !engine->busy_peers, "an idle engine still has work");
    }
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDOUT_FILENO);
    close(descriptor);
    return descriptor;
}

static void run_once(bool with_calm_phase)
{
    long blocks = allocated_blocks();
    int descriptor = lowest_free_descriptor();
    simulation.is_calm = false;
    memset(simulation.is_revoked, 0, sizeof simulation.is_revoked);
    simulation.rank_count = draw(2, MAX_RANKS);
    network_create();
    model_create();
    for (int rank = 0; rank < simulation.rank_count; rank++)
        open_rank(rank);
    run_random_steps();
    if (with_calm_phase)
        run_calm_phase();
    for (int rank = 0; rank < simulation.rank_count; rank++)
        close_rank(rank);
    model_destroy();
    network_destroy();
    require(allocated_blocks() == blocks, "leak: %ld blocks", allocated_blocks() - blocks);
    require(lowest_free_descriptor() == descriptor, "leak: a descriptor");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s FIRST_SEED COUNT\n", argv[0]);
        return 2;
    }
    uint64_t first = strtoull(argv[1], NULL, 10);
    uint64_t count = strtoull(argv[2], NULL, 10);
    datatype_predefine_all();
    report_crashes();
    for (uint64_t seed = first; seed < first + count; seed++) {
        simulation.seed = seed;
        simulation.random_state = seed * 0x9e3779b97f4a7c15U;
        simulation.now = SECOND;
        /* The engines are often closed in the midst of their work, and always opened a second time. */
        run_once(one_in(2));
        run_once(true);
    }
    printf("%s seeds passed\n", argv[2]);
    return 0;
}
