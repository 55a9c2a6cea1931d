#include "launcher/policy/rank_termination.h"

#include "launcher/common/text.h"
#include "launcher/policy/address_exchange.h"
#include "launcher/policy/connected_worlds.h"
#include "launcher/policy/name_service.h"
#include "launcher/policy/pmix_fence.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/restart.h"
#include "launcher/policy/spawn.h"

#include <assert.h>

static struct link_message termination_order_from(const struct rank *origin)
{
    return (struct link_message){
        .type = LINK_TERMINATE, .cause = origin->cause, .value = origin->status, .subject = origin->id};
}

/* Leaves those worlds marked. Returns whether the first world, and so the job, is among them. */
static bool terminate_connected_worlds(struct job *job, const struct world *start, struct link_message order)
{
    connected_worlds_mark(job, start);
    bool includes_job = false;
    for (const struct world *world = job->worlds; world; world = world->hh.next)
        if (world->is_marked && (world->number == 0 || world->termination == WORLD_TERMINATING_WITH_JOB))
            includes_job = true;
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        if (!world->is_marked)
            continue;
        struct agent_message message = {
            .type = AGENT_TERMINATE, .rank = every_rank_of(world->id), .link = order};
        job_send_to_all_hosts(job, message, NULL, 0);
        if (!world_is_terminating(world))
            world->termination_order = order;
        world->termination = includes_job ? WORLD_TERMINATING_WITH_JOB : WORLD_TERMINATING;
    }
    return includes_job;
}

/* The same, with this rank as the root cause. */
static bool terminate_all_connected_to(struct job *job, const struct rank *origin)
{
    bool includes_job = terminate_connected_worlds(job, origin->world, termination_order_from(origin));
    for (struct world *world = job->worlds; world; world = world->hh.next)
        if (world->is_marked)
            world->has_root_cause = true;
    return includes_job;
}

/* For a failure or abort that nothing connected to the rank survives. */
static void abort_all_connected_to(struct job *job, const struct rank *origin, int status, const char *line)
{
    bool is_root_cause = !origin->world->has_root_cause;
    if (terminate_all_connected_to(job, origin))
        job_note_outcome(job, OUTCOME_FATAL, status, origin, line);
    else /* VERDICT-14 */
        job_note_outcome(job, OUTCOME_EXIT, status, origin, is_root_cause ? line : NULL);
}

/* Gossip can terminate a rank before the origin's own message is here. By then the rank would be gone, and
 * with it the only connection to a world that it was spawning. */
void rank_termination_on_terminated_by_peer(struct job *job, const struct rank *rank,
                                            const struct link_message *message)
{
    struct link_message order = *message;
    order.type = LINK_TERMINATE;
    if (!world_is_terminating(rank->world) && !job_is_canceled(job))
        terminate_connected_worlds(job, rank->world, order);
}

void rank_termination_on_connected(struct job *job, const struct rank *rank, const struct world *other)
{
    if (world_is_terminating(other) && !world_is_terminating(rank->world))
        terminate_connected_worlds(job, rank->world, other->termination_order);
    for (uint32_t i = 0; i < other->size; i++)
        if (rank_is_gone(&other->ranks[i]))
            job_announce_termination(job, &other->ranks[i], rank->id);
}

static char *describe_leaving(const struct rank *rank)
{
    struct rank_description who = rank_describe(rank);
    if (rank->cause == TERMINATION_QUIT)
        return text_format("%s quit with status %d", who.text, rank->status);
    if (rank->cause == TERMINATION_FATAL_ERROR && rank->explanation)
        return text_format("%s met a fatal error: %s", who.text, rank->explanation);
    return text_format("%s aborted with status %d", who.text, rank->status);
}

static void judge_leaving(struct job *job, const struct rank *rank, bool reaches_all_connected)
{
    char *line = describe_leaving(rank);
    int status = termination_exit_status(rank->cause, rank->status);
    if (rank->cause == TERMINATION_QUIT) {
        job_note_outcome(job, OUTCOME_QUIT, status, rank, line);
        restart_on_quit(job);
        if (reaches_all_connected)
            terminate_all_connected_to(job, rank);
    } else if (reaches_all_connected) {
        abort_all_connected_to(job, rank, status, line);
    } else {
        job_note_outcome(job, OUTCOME_LOSS, status, rank, line);
    }
    free(line);
}

void rank_termination_on_leaving(struct job *job, struct rank *rank, const struct link_message *message,
                                 const char *scope, size_t scope_bytes)
{
    /* A long scope comes in several messages. A quitter's exit handler may go on to abort, which is news. */
    bool is_repeated = rank->leaving_cause == message->cause;
    rank->leaving_cause = message->cause;
    rank->cause = message->cause;
    rank->status = message->value;
    if (scope_bytes) {
        struct agent_message order = {.type = AGENT_TERMINATE,
                                      .rank = every_rank_of(EVERY_WORLD),
                                      .link = termination_order_from(rank)};
        job_send_to_all_hosts(job, order, scope, scope_bytes);
    }
    if (!is_repeated)
        judge_leaving(job, rank, scope_bytes == 0);
    spawn_kill_orphans(job);
}

static void abort_or_restart(struct job *job, const struct rank *failed, const char *line)
{
    bool had_verdict = job->verdict.outcome.kind >= OUTCOME_FATAL;
    abort_all_connected_to(job, failed, failed->status, line);
    if (!had_verdict && job->verdict.outcome.kind == OUTCOME_FATAL)
        restart_on_failure(job, failed);
}

/* Applies the failure policy. The line is NULL for a loss that another rank's line has covered. */
static void fail(struct job *job, struct rank *rank, enum termination_cause cause, int code, const char *line)
{
    assert(termination_state(cause) == PROCESS_FAILED);
    rank->cause = cause;
    rank->status = termination_exit_status(cause, code);
    if (line && rank->world->state == WORLD_SPAWNING)
        spawn_fail(job, rank->world, line);
    else if (job->setup.on_failure != ON_FAILURE_CONTINUE)
        abort_or_restart(job, rank, line);
    else if (rank_is_leaving(rank)) /* else the status of its quit would hide that it did not finish it */
        job_note_outcome(job, OUTCOME_FATAL, rank->status, rank, line);
    else
        job_note_outcome(job, OUTCOME_LOSS, rank->status, rank, line);
}

static char *describe_exit_before_init(const struct rank *rank, int status)
{
    return text_format("%s exited with status %d before MPI_Init", rank_describe(rank).text, status);
}

void rank_termination_on_first_init(struct job *job, struct world *world)
{
    for (uint32_t i = 0; i < world->size; i++) {
        struct rank *rank = &world->ranks[i];
        if (rank->state != RANK_EXITED_BEFORE_INIT)
            continue;
        char *line = describe_exit_before_init(rank, rank->status);
        fail(job, rank, TERMINATION_EXIT, rank->status, line);
        free(line);
    }
}

void rank_termination_on_missed_program(struct job *job, struct rank *rank, int status)
{
    char *line =
        text_format("%s exited after %u MPI program%s, and other ranks have started one more",
                    rank_describe(rank).text, rank->program_index + 1, rank->program_index ? "s" : "");
    fail(job, rank, TERMINATION_EXIT, status, line);
    free(line);
}

static char *describe_signal(const struct rank *rank, int signal, const char *limit)
{
    const char *when = rank_is_leaving(rank) ? " while it was quitting" : "";
    const char *separator = limit[0] ? ": " : "";
    return text_format("%s died of signal %d (%s)%s%s%s", rank_describe(rank).text, signal, strsignal(signal),
                       when, separator, limit);
}

/* Returns NULL if there is nothing to say. */
static char *describe_failure(const struct job *job, const struct rank *rank, struct exit_report report,
                              const char *detail)
{
    struct rank_description who = rank_describe(rank);
    switch (report.cause) {
    case TERMINATION_SIGNAL:
        return describe_signal(rank, report.code, detail);
    case TERMINATION_QUIT_TIMEOUT:
        return text_format("%s did not finish quitting within %s and was killed", who.text,
                           job->setup.quit_grace_text);
    case TERMINATION_HOST_LOST:
        return detail[0] ? text_format("%s", detail) : NULL;
    default:
        break;
    }
    if (report.cause == TERMINATION_EXIT && rank->state == RANK_STARTED)
        return describe_exit_before_init(rank, report.code);
    /* For the remaining causes the rank may have known more than its agent does. */
    if (rank->explanation)
        return text_format("%s %s", who.text, rank->explanation);
    if (report.cause == TERMINATION_EXIT)
        return text_format("%s exited with status %d without calling MPI_Finalize", who.text, report.code);
    if (report.cause == TERMINATION_VANISHED)
        return text_format("%s ended without calling MPI_Finalize", who.text);
    assert(report.cause == TERMINATION_SILENCE);
    return text_format("%s went silent for %s and was killed", who.text, job->setup.failure_timeout_text);
}

/* A world that lacks a rank from the start is of no use under any failure policy. */
static void judge_start_failure(struct job *job, struct rank *rank, int status, const char *line)
{
    struct world *world = rank->world;
    rank->cause = TERMINATION_START_FAILURE;
    rank->status = status;
    if (world->state == WORLD_SPAWNING)
        spawn_fail(job, world, line);
    else if (!world->has_start_failure) /* the others have nothing to add to the first */
        abort_all_connected_to(job, rank, status, line);
    world->has_start_failure = true;
}

static bool is_orderly_exit(const struct rank *rank, struct exit_report report)
{
    return report.cause == TERMINATION_EXIT && (rank_has_finalized(rank) || rank_is_leaving(rank));
}

static bool misses_program(const struct rank *rank, struct exit_report report)
{
    bool has_exited = report.cause == TERMINATION_EXIT || report.cause == TERMINATION_SIGNAL;
    return has_exited && rank_has_finalized(rank) && rank->program_index < rank->world->program_index;
}

/* Returns the event that takes the rank to its last state. */
static enum rank_event judge_exit(struct job *job, struct rank *rank, struct exit_report report,
                                  const char *detail)
{
    if (report.cause == TERMINATION_IN_SCOPE) {
        if (!rank_is_leaving(rank))
            rank->cause = TERMINATION_IN_SCOPE;
    } else if (report.cause == TERMINATION_START_FAILURE) {
        judge_start_failure(job, rank, report.code, detail);
    } else if (misses_program(rank, report)) {
        rank_termination_on_missed_program(job, rank, termination_exit_status(report.cause, report.code));
    } else if (is_orderly_exit(rank, report)) {
        job->verdict.has_survivor = true;
        job_note_outcome(job, OUTCOME_EXIT, report.code, rank, NULL);
    } else if (report.cause == TERMINATION_EXIT && !rank->world->uses_mpi) {
        rank->cause = TERMINATION_EXIT;
        rank->status = report.code;
        return RANK_ON_EXIT_BEFORE_INIT;
    } else {
        char *line = describe_failure(job, rank, report, detail);
        /* A crash after MPI_Finalize harms no other rank, so it counts like an exit status. */
        if (report.cause == TERMINATION_SIGNAL && rank_has_finalized(rank))
            job_note_outcome(job, OUTCOME_EXIT, termination_exit_status(report.cause, report.code), rank,
                             line);
        else
            fail(job, rank, report.cause, report.code, line);
        free(line);
    }
    return RANK_ON_EXIT;
}

static void notify_survivors(struct job *job, const struct rank *gone)
{
    connected_worlds_mark(job, gone->world);
    /* A world in which no rank has initialized is told when its addresses are. */
    for (const struct world *world = job->worlds; world; world = world->hh.next)
        if (world->is_marked && world->uses_mpi && !world_is_terminating(world))
            job_announce_termination(job, gone, every_rank_of(world->id));
    connected_worlds_notify_disconnecting(job, gone);
}

/* Only when a world's last rank is gone is it certain that the program does not use MPI, and so that its
 * exits were no failures (VERDICT-3). */
static void note_exit_without_mpi(struct job *job, const struct rank *rank)
{
    struct world *world = rank->world;
    bool is_before_init = rank->state == RANK_EXITED_BEFORE_INIT;
    if (is_before_init && !world->first_early_exit_status)
        world->first_early_exit_status = rank->status;
    if (world->live_count || world->uses_mpi)
        return;
    if (is_before_init || world->first_early_exit_status) {
        job->verdict.has_survivor = true;
        job_note_outcome(job, OUTCOME_EXIT, world->first_early_exit_status, rank, NULL);
    }
}

static bool is_judged(const struct job *job, const struct world *world)
{
    return !job_is_canceled(job) && world->state != WORLD_SPAWN_FAILED;
}

static void handle_exit(struct job *job, struct rank *rank, struct exit_report report, const char *detail)
{
    struct world *world = rank->world;
    bool has_passed_barrier = rank->state == RANK_FINALIZED;
    if (report.pid)
        rank->pid = report.pid;
    if (rank_has_finalized(rank))
        rank->cause = TERMINATION_FINALIZED;
    bool is_orderly = report.cause == TERMINATION_IN_SCOPE || is_orderly_exit(rank, report);
    job_log(job, (struct job_event){
                     .kind = JOB_EVENT_EXIT, .rank = rank, .exit = report, .is_orderly = is_orderly});
    if (report.is_stuck)
        job_print(job, "%s cannot be killed, and is left behind", rank_describe(rank).text);

    enum rank_event event = RANK_ON_EXIT;
    if (is_judged(job, world))
        event = judge_exit(job, rank, report, detail);
    else if (rank->cause == TERMINATION_NONE) /* mpiexec has had it killed */
        rank->cause = TERMINATION_IN_SCOPE;
    rank_state_advance(rank, event);
    assert(world->live_count > 0 && job->live_count > 0);
    world->live_count--;
    job->live_count--;
    rank->host->entry->used--;

    /* A rank that has passed the finalize barrier is missed by nobody that it knew of. But after a spawn or
     * connect that failed on its side only, another world counts it as connected, and would wait for it. */
    bool may_be_missed = !has_passed_barrier || connected_worlds_refer_to(job, world);
    if (may_be_missed && !job_is_canceled(job))
        notify_survivors(job, rank);
    if (is_judged(job, world) && !world_is_terminating(world))
        address_exchange_add(job, rank, NULL);
    name_service_remove_rank(job, rank);
    pmix_fence_on_rank_gone(job, world);
    connected_worlds_remove_rank(job, rank);
    spawn_kill_orphans(job);
    note_exit_without_mpi(job, rank);
}

/* The prefix and the file of a rank's output depend on its world. */
static bool may_have_held_output(const struct world *world)
{
    for (uint32_t i = 0; i < world->size; i++)
        if (world->ranks[i].host->holds_output)
            return true;
    return false;
}

static void remove_finished_worlds(struct job *job)
{
    struct world *world, *next;
    HASH_ITER (hh, job->worlds, world, next)
        if (!world->live_count && world->number != 0 && !connected_worlds_refer_to(job, world) &&
            !may_have_held_output(world))
            job_remove_world(job, world);
}

void rank_termination_on_output_held(struct job *job, struct host *host, bool is_held)
{
    host->holds_output = is_held;
    remove_finished_worlds(job);
}

void rank_termination_on_exit(struct job *job, struct rank *rank, struct exit_report report,
                              const char *detail)
{
    handle_exit(job, rank, report, detail);
    remove_finished_worlds(job);
}

void rank_termination_on_host_lost(struct job *job, struct host *host, const char *why)
{
    const char *others = host->entry->used > 1 ? " and its other ranks" : "";
    bool is_reported = false;
    if (host->entry->spare_slots && job->stage == JOB_RUNNING)
        job_print(job, "the spare host %s %s", host->entry->name, why);
    if (host->holds_output)
        job_print(job, "output is missing, since host %s %s", host->entry->name, why);
    job->verdict.has_lost_output |= host->holds_output && !host->entry->used;
    host->holds_output = false;
    host->entry->slots = 0;
    job_log(job, (struct job_event){.kind = JOB_EVENT_HOST_LOST, .host = host});
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        for (struct rank *rank = world_first_on_host(world, host); rank; rank = rank->next_on_host) {
            if (rank_is_gone(rank))
                continue;
            /* The user gets one line for the host, but a parent that waits for a spawn needs its own. */
            bool needs_line = !is_reported || world->state == WORLD_SPAWNING;
            char *line = text_format("host %s %s, with %s%s", host->entry->name, why,
                                     rank_describe(rank).text, others);
            handle_exit(job, rank, (struct exit_report){.cause = TERMINATION_HOST_LOST},
                        needs_line ? line : "");
            free(line);
            is_reported = true;
        }
    }
    remove_finished_worlds(job);
}
