#include "measurement.h"

#include "base/fault_parser.h"
#include "base/memory.h"
#include "launcher.h"

#include <stdlib.h>

/* After the last fault, a run waits for so many timeouts, and for so many pings of every rank by one. */
enum { PATIENCE_IN_TIMEOUTS = 20, PATIENCE_IN_SWEEPS = 8, LOOKS_IN_TIMEOUT = 100 };

struct rank_record {
    uint32_t failure; /* 1 + the index of the one that it has died of, or 0 */
    bool is_falsely_accused;
};

static struct measurement result;
static struct rank_record *records;
static int64_t last_count_time; /* up to which result.rank_seconds is counted */

static void count_rank_seconds(void)
{
    result.rank_seconds += (double)result.survivors * (double)(world.now - last_count_time) / SECOND;
    last_count_time = world.now;
}

static void note_stop(void)
{
    count_rank_seconds();
    result.survivors--;
}

static void note_false_accusation(uint32_t rank)
{
    result.false_accusations += !records[rank].is_falsely_accused;
    records[rank].is_falsely_accused = true;
}

/* What the world reports */

static void on_learnt(UNUSED uint32_t rank, struct rank_range ranks, UNUSED enum termination_cause cause)
{
    for (uint32_t subject = ranks.first; subject < ranks.end; subject++) {
        if (!records[subject].failure) {
            note_false_accusation(subject);
            continue;
        }
        struct measured_failure *failure = &result.failures[records[subject].failure - 1];
        if (failure->first_learnt == NEVER)
            failure->first_learnt = world.now;
        failure->last_learnt = world.now;
    }
}

static void on_expelled(uint32_t rank)
{
    if (world.ranks[rank].condition == RUNNING)
        note_stop();
    note_false_accusation(rank);
}

static bool wants_agreement(uint32_t rank)
{
    return world.ranks[rank].known_ends > world.ranks[rank].agreement.decision.absent_count;
}

static int compare_ranks(const void *left, const void *right)
{
    return (*(const uint32_t *)left > *(const uint32_t *)right) -
           (*(const uint32_t *)left < *(const uint32_t *)right);
}

static bool has_decided_on(uint32_t rank, struct rank_range ranks)
{
    const struct agreement_value *decision = &world.ranks[rank].agreement.decision;
    if (!decision->absent_count)
        return false;
    const uint32_t *first =
        bsearch(&ranks.first, decision->absent, decision->absent_count, sizeof *first, compare_ranks);
    if (!first)
        return false;
    size_t last = (size_t)(first - decision->absent) + (ranks.end - ranks.first - 1);
    return last < decision->absent_count && decision->absent[last] == ranks.end - 1;
}

static void on_decided(uint32_t rank)
{
    uint32_t round = world.ranks[rank].agreement.round;
    for (size_t i = 0; i < result.failure_count; i++) {
        struct measured_failure *failure = &result.failures[i];
        if ((failure->round && failure->round != round) || !has_decided_on(rank, failure->ranks))
            continue;
        failure->round = round;
        failure->last_decided = world.now;
    }
}

/* Faults */

static void pause_ranks(struct rank_range ranks, int64_t duration)
{
    for (struct simulated_rank *rank = &world.ranks[ranks.first]; rank < world.ranks + ranks.end; rank++)
        if (rank->paused_until < world.now + duration)
            rank->paused_until = world.now + duration;
}

/* A rank that has been declared failed already is on its way out, and cannot fail again. */
static bool can_fail(uint32_t rank)
{
    return world.ranks[rank].condition == RUNNING && !records[rank].is_falsely_accused;
}

static void fail_ranks(const struct fault *fault, struct rank_range ranks)
{
    bool has_victim = false;
    if (fault->action == FAULT_KILL_HOST && world.conditions.rule == PARTITION_ANCHOR)
        launcher_kill_agent(ranks.first);
    for (uint32_t rank = ranks.first; rank < ranks.end; rank++) {
        if (can_fail(rank)) {
            records[rank].failure = (uint32_t)result.failure_count + 1;
            has_victim = true;
        }
        if (world.ranks[rank].condition == RUNNING)
            note_stop();
        world_crash(rank, fault->action == FAULT_KILL);
    }
    if (!has_victim)
        return;
    result.failures = memory_resize(result.failures, result.failure_count + 1, sizeof *result.failures);
    result.failures[result.failure_count++] =
        (struct measured_failure){.action = fault_action_name(fault->action),
                                  .ranks = ranks,
                                  .time = world.now,
                                  .first_learnt = NEVER,
                                  .last_learnt = NEVER,
                                  .last_decided = NEVER};
}

static void inject_faults(struct fault_plan *plan, int64_t duration)
{
    for (int64_t time; (time = fault_plan_next_time(plan)) != NEVER && time <= duration;) {
        world_run_until(result.start + time);
        struct rank_range ranks;
        const struct fault *fault = fault_plan_take(plan, &ranks);
        if (ranks.first == ranks.end)
            continue;
        world_note(ranks.first, fault_action_name(fault->action));
        if (fault->action == FAULT_FREEZE && fault->duration != NEVER)
            pause_ranks(ranks, fault->duration);
        else
            fail_ranks(fault, ranks);
    }
}

/* The end of a run */

static bool are_failures_settled(void)
{
    for (struct measured_failure *failure = result.failures; failure < result.failures + result.failure_count;
         failure++) {
        uint32_t rank = 0;
        while (!failure->is_settled && rank < world.conditions.size &&
               (!can_fail(rank) || has_decided_on(rank, failure->ranks)))
            rank++;
        failure->is_settled |= rank == world.conditions.size && failure->round;
    }
    for (size_t i = 0; i < result.failure_count; i++)
        if (!result.failures[i].is_settled)
            return false;
    return true;
}

static bool is_any_rank_paused(void)
{
    for (uint32_t rank = 0; rank < world.conditions.size; rank++)
        if (world.ranks[rank].condition == RUNNING && world.ranks[rank].paused_until > world.now)
            return true;
    return false;
}

static void await_settling(void)
{
    int64_t timeout = world.conditions.timeout;
    int64_t limit = world.now + PATIENCE_IN_TIMEOUTS * timeout +
                    PATIENCE_IN_SWEEPS * node_sweep_time(world.conditions.size);
    while ((!are_failures_settled() || is_any_rank_paused()) && result.survivors && world.now < limit)
        world_run_until(world.now + timeout / LOOKS_IN_TIMEOUT);
}

struct measurement measurement_run(struct conditions conditions, struct fault_plan *plan, int64_t duration,
                                   uint64_t seed)
{
    conditions.observer = (struct world_observer){.learnt = on_learnt,
                                                  .expelled = on_expelled,
                                                  .wants_agreement = wants_agreement,
                                                  .decided = on_decided};
    records = memory_zeroed(conditions.size, sizeof *records);
    world_create(&conditions, seed);
    result = (struct measurement){.start = world.now, .survivors = conditions.size};
    last_count_time = world.now;
    inject_faults(plan, duration);
    if (duration != NEVER)
        world_run_until(result.start + duration);
    await_settling();
    count_rank_seconds();
    result.end = world.now;
    result.datagrams = world.datagrams;
    result.datagram_bytes = world.datagram_bytes;
    result.agreement_messages = world.agreement_messages;
    world_destroy();
    free(records);
    return result;
}
