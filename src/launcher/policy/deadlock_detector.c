#include "launcher/policy/deadlock_detector.h"

#include "launcher/policy/deadlock_verdict.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/wait_graph.h"

#include <stdlib.h>

/* Ranks that have blocked at about the same time then share one reduction, and one verdict. */
#define REDUCTION_DELAY (250 * MILLISECOND)
/* A rank that is stopped never answers, and must not hide the deadlock of others. */
#define ROUND_TIMEOUT (1 * SECOND)

/* In a round the timer is running, and its end looks at the reports again. */
static void schedule_reduction(struct job *job)
{
    if (job->timers[TIMER_DEADLOCK] == NEVER)
        job_set_timer(job, TIMER_DEADLOCK, REDUCTION_DELAY);
}

static bool is_termination_under_way(const struct job *job)
{
    for (uint32_t i = 0; i < job->host_count; i++)
        if (job->hosts[i].is_accused && job->hosts[i].state != HOST_LOST)
            return true;
    for (const struct world *world = job->worlds; world; world = world->hh.next) {
        for (uint32_t i = 0; i < world->size; i++) {
            const struct rank *rank = &world->ranks[i];
            bool is_going = world_is_terminating(world) || rank_is_leaving(rank) || rank->is_being_fenced;
            if (is_going && !rank_is_gone(rank))
                return true;
        }
    }
    return job_is_dumping_core(job);
}

/* Under --on-deadlock warn, a deadlock that has been reported stays in the graph. */
static bool has_new_deadlock(struct job *job, enum blocked_state least)
{
    if (!wait_graph_reduce(job, least))
        return false;
    for (const struct world *world = job->worlds; world; world = world->hh.next)
        for (uint32_t i = 0; i < world->size; i++)
            if (world->ranks[i].deadlock.is_stuck && !world->ranks[i].deadlock.is_deadlocked)
                return true;
    return false;
}

static void begin_round(struct job *job)
{
    struct deadlock_round *round = &job->deadlock_round;
    *round = (struct deadlock_round){.is_open = true,
                                     .number = round->number == INT32_MAX ? 1 : round->number + 1,
                                     .live_count = job->live_count,
                                     .world_count = job->world_count};
    struct link_message query = {.type = LINK_BLOCKED_QUERY, .value = round->number};
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        for (uint32_t i = 0; i < world->size; i++) {
            struct rank *rank = &world->ranks[i];
            if (rank->deadlock.state == BLOCKED_NOT || rank_is_gone(rank))
                continue;
            rank->deadlock.state = BLOCKED_ASKED;
            round->unanswered_count++;
            job_send_to_rank(job, rank, query, NULL, 0);
        }
    }
    job_set_timer(job, TIMER_DEADLOCK, ROUND_TIMEOUT);
}

static void end_round(struct job *job)
{
    struct deadlock_round *round = &job->deadlock_round;
    round->is_open = false;
    job_set_timer(job, TIMER_DEADLOCK, REDUCTION_DELAY);
    /* The ranks may have answered before they were told of a termination. */
    bool has_same_ranks = round->live_count == job->live_count && round->world_count == job->world_count;
    if (!has_same_ranks || job_is_canceled(job) || is_termination_under_way(job))
        return;
    if (has_new_deadlock(job, BLOCKED_CONFIRMED))
        deadlock_verdict_give(job);
}

static void leave_state(struct job *job, struct rank *rank, enum blocked_state next)
{
    bool was_awaited = job->deadlock_round.is_open && rank->deadlock.state == BLOCKED_ASKED;
    rank->deadlock.state = next;
    if (was_awaited && --job->deadlock_round.unanswered_count == 0)
        end_round(job);
}

void deadlock_on_unblocked(struct job *job, struct rank *rank)
{
    leave_state(job, rank, BLOCKED_NOT);
    free(rank->deadlock.report);
    rank->deadlock.report = NULL;
}

void deadlock_on_blocked(struct job *job, struct rank *rank, const char *payload, size_t bytes)
{
    deadlock_on_unblocked(job, rank);
    struct blocked_report *report = memory_copy(payload, bytes);
    if (job->setup.on_deadlock == ON_DEADLOCK_OFF || !blocked_report_is_valid(report, bytes)) {
        free(report);
        return;
    }
    rank->deadlock.report = report;
    rank->deadlock.state = BLOCKED_REPORTED;
    schedule_reduction(job);
}

void deadlock_on_still_blocked(struct job *job, struct rank *rank, int round)
{
    bool is_current = job->deadlock_round.is_open && round == job->deadlock_round.number;
    if (is_current && rank->deadlock.state == BLOCKED_ASKED)
        leave_state(job, rank, BLOCKED_CONFIRMED);
}

void deadlock_on_timer(struct job *job)
{
    job_set_timer(job, TIMER_DEADLOCK, NEVER);
    if (job->deadlock_round.is_open)
        end_round(job);
    else if (job_is_canceled(job) || job->stage != JOB_RUNNING)
        return;
    else if (is_termination_under_way(job))
        schedule_reduction(job);
    else if (has_new_deadlock(job, BLOCKED_REPORTED))
        begin_round(job);
}

void deadlock_on_exit(struct job *job)
{
    schedule_reduction(job);
}
