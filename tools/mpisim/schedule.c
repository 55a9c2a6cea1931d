#include "schedule.h"

#include "launcher.h"
#include "world.h"

#include <string.h>

enum { AGREEMENT_ROUNDS = 3, MAX_FAULTS = 4, CONTEXT = 77, BROKEN_CONNECTION_PERIOD = 20 };

/* As bits. */
static uint32_t troubled, scope;
static uint32_t announcer;
static bool has_ending, has_revocation, was_cut;

static uint32_t rounds_wanted[MAX_RANKS];

/* What the checks need to know of the past. */
static struct history {
    uint32_t wrongly_accused; /* ranks that were declared failed or expelled while running, as bits */
    uint32_t accused_before_cut;
    int64_t cut_at;
    bool has_declared_failed[2]; /* whether each side has heard of the failure of a running rank of the other
                                  */
    /* An ending's scope lies across the cut, so that one side takes running ranks for gone (spec/limits.md).
     */
    bool scope_is_split;
    struct {
        bool is_known;
        uint64_t digest;
    } decisions[AGREEMENT_ROUNDS];
} history;

static uint32_t size(void)
{
    return world.conditions.size;
}

static void on_learnt(uint32_t rank, struct rank_range ranks, enum termination_cause cause)
{
    for (uint32_t other = ranks.first; other < ranks.end; other++) {
        if (!termination_is_failure(cause) || world.ranks[other].condition != RUNNING)
            continue;
        history.wrongly_accused |= 1U << other;
        /* The vote may have been cast before the cut. */
        history.accused_before_cut |= (uint32_t)(world.now < history.cut_at + TIMEOUT / 4) << other;
        history.has_declared_failed[rank < world.cut] |=
            (rank < world.cut) != (other < world.cut) && !(history.accused_before_cut >> other & 1);
    }
}

static void on_expelled(uint32_t rank)
{
    history.wrongly_accused |= 1U << rank;
}

static bool wants_agreement(uint32_t rank)
{
    return world.ranks[rank].agreement.round < rounds_wanted[rank];
}

/* It was declared failed, and all who knew that have died (spec/limits.md). */
static bool has_outlived_its_judges(uint32_t index)
{
    for (uint32_t other = 0; other < world.conditions.size; other++)
        if (world.ranks[other].condition == RUNNING &&
            node_termination_of(&world.ranks[other].node, (struct process_id){WORLD_ID, index}) !=
                TERMINATION_NONE)
            return false;
    return history.wrongly_accused >> index & 1;
}

static void check_decision(uint32_t index)
{
    const struct agreement *agreement = &world.ranks[index].agreement;
    const struct agreement_value *decision = &agreement->decision;
    uint64_t absent = 0;
    for (uint32_t i = 0; i < decision->absent_count; i++)
        absent |= UINT64_C(1) << decision->absent[i];
    uint64_t digest = (decision->flags & 0xffff) | absent << 16 | (uint64_t)decision->unacked_failure << 40;
    if ((decision->flags & ~absent) & ((UINT64_C(1) << world.conditions.size) - 1))
        violate("a decision has the flags of every member that is not absent", index);
    if (!history.scope_is_split && history.decisions[agreement->round - 1].is_known &&
        history.decisions[agreement->round - 1].digest != digest && !has_outlived_its_judges(index))
        violate("agreement is uniform", index);
    history.decisions[agreement->round - 1].is_known = true;
    history.decisions[agreement->round - 1].digest = digest;
}

static void announce(uint32_t rank)
{
    struct process_span members[MAX_RANKS];
    struct termination news = {{WORLD_ID, rank}, TERMINATION_QUIT, 0};
    bool everyone = below(3) == 0;
    size_t count = 0;
    for (uint32_t other = 0; other < size(); other++) {
        if (other != rank && !everyone && below(3))
            continue;
        scope |= 1U << other;
        members[count++] = process_span_of((struct process_id){WORLD_ID, other});
    }
    has_ending = true;
    announcer = rank;
    world_note(rank, "quit");
    node_announce(&world.ranks[rank].node, &news, everyone ? NULL : members, count, world.now);
    world.ranks[rank].condition = ENDED;
    world.ranks[rank].exits_at = world.now + GOSSIP_FLUSH_LIMIT;
}

static void cut(uint32_t rank)
{
    was_cut = true;
    history.cut_at = world.now;
    history.accused_before_cut = history.wrongly_accused;
    world.cut = rank - rank % world.conditions.host_size;
    world.blocks_upward = below(4);
    world.blocks_downward = !world.blocks_upward || below(4);
    world_note(world.cut, !world.blocks_upward    ? "cut downwards"
                          : world.blocks_downward ? "partition"
                                                  : "cut upwards");
}

static bool is_scope_split(void)
{
    uint32_t lower = (1U << world.cut) - 1, everyone = (1U << size()) - 1;
    return has_ending && was_cut && scope != everyone && scope & (announcer < world.cut ? ~lower : lower);
}

static void inject_fault(void)
{
    uint32_t rank = (uint32_t)below(size()), host_size = world.conditions.host_size;
    uint64_t kind = below(8);
    if (!world_is_awake(rank))
        return;
    if (kind <= 1) {
        world_note(rank, "kill");
        world_crash(rank, kind == 0);
        troubled |= 1U << rank;
    } else if (kind == 2) {
        world_note(rank, "kill-host");
        if (world.conditions.rule == PARTITION_ANCHOR)
            launcher_kill_agent(rank);
        for (uint32_t first = rank - rank % host_size, other = first;
             other < first + host_size && other < size(); other++) {
            world_crash(other, false);
            troubled |= 1U << other;
        }
    } else if (kind <= 4) {
        world_note(rank, "freeze");
        world.ranks[rank].paused_until = world.now + (int64_t)below(kind == 3 ? TIMEOUT / 8 : 3 * TIMEOUT);
        troubled |= (uint32_t)(kind == 4) << rank;
    } else if (kind == 5 && !was_cut) {
        cut(rank);
    } else if (kind == 6 && !has_ending) {
        announce(rank);
    } else if (kind == 7 && !has_revocation) {
        has_revocation = world.ranks[rank].has_revocation = true;
        node_revoke(&world.ranks[rank].node, CONTEXT, world.now);
    }
    history.scope_is_split = is_scope_split();
    world_settle(rank);
}

static void want_rounds(uint32_t rounds)
{
    for (uint32_t rank = 0; rank < size(); rank++) {
        rounds_wanted[rank] = rounds;
        if (world_is_awake(rank))
            world_settle(rank);
    }
}

/* mpiexec's agents end the ranks that can no longer reach it, and it hears of those that end themselves. */
static void act_as_agents(void)
{
    for (uint32_t rank = world.cut; world.cut && world.conditions.rule == PARTITION_ANCHOR && rank < size();
         rank++)
        world_crash(rank, false);
}

static void check_survivor(uint32_t index, uint32_t running)
{
    const struct simulated_rank *rank = &world.ranks[index];
    for (uint32_t other = 0; other < size(); other++)
        if ((node_termination_of(&rank->node, (struct process_id){WORLD_ID, other}) == TERMINATION_NONE) !=
            (running >> other & 1))
            violate("every death is learnt by all, and only one side goes on", index);
    if (has_ending && scope >> index & 1 && !was_cut && !troubled)
        violate("an ending reaches all in its scope", index);
    for (uint32_t other = 0; other < size(); other++)
        if (running >> other & 1 && world.ranks[other].has_revocation && !rank->has_revocation)
            violate("a revocation that one survivor knows reaches all", index);
    if (rank->agreement.round != AGREEMENT_ROUNDS)
        violate("every survivor decides", index);
}

static void check_outcome(void)
{
    uint32_t running = 0;
    for (uint32_t rank = 0; rank < size(); rank++)
        running |= (uint32_t)(world.ranks[rank].condition == RUNNING) << rank;
    for (uint32_t rank = 0; rank < size(); rank++)
        if (running >> rank & 1)
            check_survivor(rank, running);
    bool keeps_majority = world.conditions.rule == PARTITION_ANCHOR ||
                          2 * __builtin_popcount(troubled) + __builtin_popcount(scope) < (int)size();
    if (!was_cut && keeps_majority && history.wrongly_accused & ~troubled & ~(troubled ? scope : 0))
        violate("no live rank is accused", (uint32_t)__builtin_ctz(history.wrongly_accused & ~troubled));
    if (history.has_declared_failed[0] && history.has_declared_failed[1] && world.blocks_upward &&
        world.blocks_downward)
        violate("at most one side of a partition hears of the other's failure", world.cut);
}

static void finalize(void)
{
    for (uint32_t rank = 0; rank < size(); rank++) {
        if (!world_is_awake(rank))
            continue;
        node_finalize(&world.ranks[rank].node, true, world.now);
        world_settle(rank);
        world_run_until(world.now + (int64_t)below(TIMEOUT / 20));
        for (uint32_t later = rank + 1; later < size(); later++)
            if (world.ranks[later].condition == RUNNING && world.ranks[rank].condition == FINALIZED &&
                !history.scope_is_split)
                violate("MPI_Finalize waits for all", rank);
    }
    world_run_until(world.now + 12 * TIMEOUT);
    if (!world_is_quiet())
        violate("all is quiet in the end", 0);
    /* A lost farewell cannot be sent again, and a slow one may be overtaken by its author's exit. */
    if (world.conditions.loss_percent > 0 || world.conditions.max_delay > MILLISECOND || was_cut ||
        has_ending)
        return;
    for (uint32_t index = 0; index < size(); index++) {
        const struct simulated_rank *rank = &world.ranks[index];
        /* A heartbeat that the farewell has overtaken looks like that of a rank which has missed the news. */
        if (rank->condition == FINALIZED && !rank->had_late_heartbeat && !node_gossip_is_flushed(&rank->node))
            violate("nobody waits for the answer of a rank that has left", index);
    }
}

static void check_verdict(void)
{
    bool has_survivor = false;
    for (uint32_t rank = 0; rank < size(); rank++) {
        if (world.ranks[rank].condition == FINALIZED && !was_cut)
            has_survivor = true;
        /* An agent sees every exit in the end, also one that the schedule has kept from it. */
        if (world.ranks[rank].condition == CRASHED)
            launcher_note_exit(rank);
    }
    world_run_until(world.now + 4 * TIMEOUT);
    launcher_check_verdict(has_survivor);
}

/* With no other fault, one data connection breaks, and one end or both notice. */
static void break_connection(void)
{
    uint32_t noticer = (uint32_t)below(size());
    uint32_t peer = (noticer + 1 + (uint32_t)below(size() - 1)) % size();
    uint32_t ends[] = {noticer, peer};
    uint64_t noticer_count = below(2) ? 2 : 1;
    world_note(noticer, "break");
    for (uint64_t i = 0; i < noticer_count && world_is_awake(ends[i]); i++) {
        node_report_broken(&world.ranks[ends[i]].node, (struct process_id){WORLD_ID, ends[1 - i]}, world.now);
        world_settle(ends[i]);
    }
    world_run_until(world.now + 3 * TIMEOUT);
    uint32_t higher = noticer > peer ? noticer : peer;
    troubled = 1U << higher;
    for (uint32_t rank = 0; rank < size(); rank++)
        if ((world.ranks[rank].condition == RUNNING) == (rank == higher))
            violate("a broken connection terminates its higher end, and no other", rank);
}

bool schedule_run(uint64_t seed)
{
    world.random = seed;
    struct conditions conditions = {.timeout = TIMEOUT,
                                    .min_delay = 10 * MICROSECOND,
                                    .fan_out = 2,
                                    .observer = {.learnt = on_learnt,
                                                 .expelled = on_expelled,
                                                 .wants_agreement = wants_agreement,
                                                 .decided = check_decision}};
    conditions.size = 2 + (uint32_t)below(MAX_RANKS - 1);
    conditions.host_size = 1 + (uint32_t)below(4);
    conditions.rule = below(3) ? PARTITION_MAJORITY : PARTITION_ANCHOR;
    conditions.loss_percent = (double)below(3) * 5;
    conditions.repeat_percent = (unsigned)below(2) * 10;
    conditions.max_delay = below(2) ? MILLISECOND : TIMEOUT / 20;
    history = (struct history){0};
    memset(rounds_wanted, 0, sizeof rounds_wanted);
    world_create(&conditions, seed);
    troubled = scope = 0;
    has_ending = has_revocation = was_cut = false;
    /* Chosen without drawing a number, so that the other seeds keep their schedules. */
    bool breaks_connection = seed % BROKEN_CONNECTION_PERIOD == 0;
    if (breaks_connection) {
        want_rounds(1);
        break_connection();
    }
    for (uint64_t faults = breaks_connection ? 0 : 1 + below(MAX_FAULTS), rounds = 1; faults; faults--) {
        want_rounds(rounds < AGREEMENT_ROUNDS ? (uint32_t)rounds++ : AGREEMENT_ROUNDS);
        world_run_until(world.now + (int64_t)below(below(2) ? 4 * (uint64_t)conditions.max_delay : TIMEOUT));
        inject_fault();
    }
    world_run_until(world.now + 3 * TIMEOUT);
    act_as_agents();
    want_rounds(AGREEMENT_ROUNDS);
    world_run_until(world.now + 12 * TIMEOUT);
    if (!history.scope_is_split)
        check_outcome();
    finalize();
    if (conditions.rule == PARTITION_ANCHOR)
        check_verdict();
    world_destroy();
    return !history.scope_is_split;
}
