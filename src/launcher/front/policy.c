#include "launcher/front/policy.h"

#include "base/settings.h"
#include "launcher/common/system.h"
#include "launcher/front/connections.h"
#include "launcher/front/console.h"
#include "launcher/front/events.h"
#include "launcher/front/services.h"
#include "launcher/front/spawns.h"
#include "launcher/front/verdict.h"

#include <signal.h>

static struct link_message ending_by(const struct rank *rank)
{
    return (struct link_message){LINK_END, rank->cause, rank->status, rank->id};
}

/* Returns whether the first world, and so the job, is among those that end. */
static bool end_worlds_connected_to(struct world *start, struct link_message ending)
{
    bool ends_job = false;
    connections_mark(start);
    for (struct world *world = job.worlds; world; world = world->hh.next) {
        if (!world->is_marked)
            continue;
        job_tell_hosts((struct wire_message){WIRE_END, 0, every_rank_of(world->id), ending}, NULL, 0);
        ends_job |= world->number == 0 || world->is_ended_with_job;
    }
    for (struct world *world = job.worlds; world; world = world->hh.next) {
        if (world->is_marked && !world->is_ending)
            world->ending = ending;
        world->is_ending |= world->is_marked;
        world->is_ended_with_job |= world->is_marked && ends_job;
    }
    return ends_job;
}

static bool end_connected(const struct rank *origin)
{
    bool ends_job = end_worlds_connected_to(origin->world, ending_by(origin));
    for (struct world *world = job.worlds; world; world = world->hh.next)
        world->has_cause |= world->is_marked;
    return ends_job;
}

/* Gossip can end a rank before the origin's own message is here. By then the rank would be gone, and with it
 * the only connection to a world that it was spawning. */
void fate_of_being_ended(struct rank *rank, const struct link_message *message)
{
    struct link_message ending = {LINK_END, message->cause, message->value, message->subject};
    if (!rank->world->is_ending && !job.is_cut_short)
        end_worlds_connected_to(rank->world, ending);
}

void fate_of_connection(struct rank *rank, const struct world *other)
{
    if (other->is_ending && !rank->world->is_ending)
        end_worlds_connected_to(rank->world, other->ending);
}

/* Takes the line. */
static void end_for(const struct rank *origin, int status, char *line)
{
    bool is_first = !origin->world->has_cause;
    if (end_connected(origin)) {
        verdict_note(WEIGHT_FATAL, status, origin, line);
        return;
    }
    verdict_note(WEIGHT_EXIT, status, origin, is_first ? line : NULL);
    if (!is_first)
        free(line);
}

static void tell_survivors(const struct rank *dead)
{
    connections_mark(dead->world);
    for (const struct world *world = job.worlds; world; world = world->hh.next)
        if (world->is_marked && !world->is_ending)
            services_tell_death(dead, every_rank_of(world->id));
    connections_tell_parting(dead);
}

/* Takes the line, which is NULL for a loss that has been told already. */
static void fail(struct rank *rank, enum termination_cause cause, int status, char *line)
{
    rank->cause = cause;
    rank->status = status;
    if (line && spawns_fail(rank->world, line))
        free(line);
    else if (settings.on_failure == ON_FAILURE_ABORT)
        end_for(rank, status, line);
    else
        verdict_note(rank->is_leaving ? WEIGHT_FATAL : WEIGHT_LOSS, status, rank, line);
}

static void fail_early(struct rank *rank)
{
    fail(rank, TERMINATION_EXIT, rank->status ? rank->status : 1,
         text_format("%s exited with status %d before MPI_Init", job_describe(rank), rank->status));
}

void policy_on_hello(struct rank *rank)
{
    struct world *world = rank->world;
    rank->has_greeted = true;
    for (uint32_t i = 0; !world->is_mpi && i < world->size; i++)
        if (world->ranks[i].is_pardoned)
            fail_early(&world->ranks[i]);
    world->is_mpi = true;
}

static void judge_leaving(struct rank *rank, const struct link_message *message, const char *scope,
                          size_t bytes)
{
    bool is_news = !rank->is_leaving || rank->cause != message->cause;
    rank->is_leaving = true;
    rank->cause = message->cause;
    rank->status = message->value;
    if (bytes)
        job_tell_hosts((struct wire_message){WIRE_END, 0, every_rank_of(0), ending_by(rank)}, scope, bytes);
    if (!is_news)
        return;
    if (rank->cause == TERMINATION_QUIT) {
        verdict_note(WEIGHT_QUIT, status_of_request(rank->status), rank,
                     text_format("%s quit with status %d", job_describe(rank), rank->status));
        if (!bytes)
            end_connected(rank);
        return;
    }
    char *line = rank->cause == TERMINATION_FATAL_ERROR && rank->explanation
                     ? text_format("%s met a fatal error: %s", job_describe(rank), rank->explanation)
                     : text_format("%s aborted with status %d", job_describe(rank), rank->status);
    if (bytes)
        verdict_note(WEIGHT_LOSS, status_of_request(rank->status), rank, line);
    else
        end_for(rank, status_of_request(rank->status), line);
}

void policy_on_leaving(struct rank *rank, const struct link_message *message, const char *scope, size_t bytes)
{
    judge_leaving(rank, message, scope, bytes);
    spawns_cancel_orphans();
}

static void judge_signal(struct rank *rank, int signal, const char *limit)
{
    char *line = text_format("%s died of signal %d (%s)%s%s%s", job_describe(rank), signal, strsignal(signal),
                             rank->is_leaving ? " while it was quitting" : "", limit[0] ? ": " : "", limit);
    if (rank->is_finalized)
        verdict_note(WEIGHT_EXIT, STATUS_SIGNAL_BASE + signal, rank, line);
    else
        fail(rank, TERMINATION_SIGNAL, STATUS_SIGNAL_BASE + signal, line);
}

static void judge_status(struct rank *rank, int status)
{
    if (rank->is_leaving || rank->is_finalized) {
        verdict_note_survivor();
        verdict_note(WEIGHT_EXIT, status, rank, NULL);
    } else if (rank->has_greeted && rank->explanation) {
        fail(rank, TERMINATION_EXIT, status ? status : 1,
             text_format("%s %s", job_describe(rank), rank->explanation));
    } else if (rank->has_greeted) {
        fail(
            rank, TERMINATION_EXIT, status ? status : 1,
            text_format("%s exited with status %d without calling MPI_Finalize", job_describe(rank), status));
    } else if (rank->status = status, rank->world->is_mpi) {
        fail_early(rank);
    } else {
        rank->is_pardoned = true;
        rank->cause = TERMINATION_EXIT;
    }
}

static void judge(struct rank *rank, struct exit_report report, const char *text)
{
    const char *who = job_describe(rank);
    switch ((enum exit_kind)report.kind) {
    case EXIT_STATUS:
        judge_status(rank, report.code);
        break;
    case EXIT_SIGNAL:
        judge_signal(rank, report.code, text);
        break;
    case EXIT_VANISHED:
        fail(rank, TERMINATION_EXIT, 1,
             text_format("%s %s", who,
                         rank->explanation ? rank->explanation : "ended without calling MPI_Finalize"));
        break;
    case EXIT_FENCED:
        fail(rank, TERMINATION_SILENCE, STATUS_SILENCE,
             rank->explanation ? text_format("%s %s", who, rank->explanation)
                               : text_format("%s went silent for %s and was killed", who,
                                             setting_text(setting_find("failure-timeout"))));
        break;
    case EXIT_OVERRAN:
        fail(rank, TERMINATION_SIGNAL, STATUS_SIGNAL_BASE + SIGKILL,
             text_format("%s did not finish quitting within %s and was killed", who,
                         setting_text(setting_find("quit-grace"))));
        break;
    case EXIT_UNSTARTED:
        rank->cause = TERMINATION_EXIT;
        rank->status = report.code;
        /* The others that could not be started have nothing to add to the first. */
        if (!spawns_fail(rank->world, text) && !rank->world->has_unstarted_rank)
            end_for(rank, rank->status, text_format("%s", text));
        rank->world->has_unstarted_rank = true;
        break;
    case EXIT_HOST_LOST:
        fail(rank, TERMINATION_HOST_LOST, STATUS_SILENCE, text[0] ? text_format("%s", text) : NULL);
        break;
    default:
        rank->cause = rank->is_leaving ? rank->cause : TERMINATION_IN_SCOPE;
    }
}

static void forget_finished_worlds(void)
{
    for (struct world *world = job.worlds, *next; world; world = next) {
        next = world->hh.next;
        if (!world->live && world->number && !connections_hold(world))
            job_forget_world(world);
    }
}

static void note_exit(struct rank *rank, struct exit_report report, const char *text)
{
    static const char *const kinds[] = {"status", "signal",  "vanished",  "ended",
                                        "fenced", "overran", "unstarted", "host-lost"};
    struct world *world = rank->world;
    rank->pid = report.pid ? report.pid : rank->pid;
    rank->cause = rank->is_finalized ? TERMINATION_FINALIZED : rank->cause;
    events_write(rank, "exit", "{s:s, s:i, s:b}", "how", kinds[report.kind], "code", report.code, "orderly",
                 report.kind == EXIT_ENDED ||
                     (report.kind == EXIT_STATUS && (rank->is_finalized || rank->is_leaving)));
    if (report.is_stuck)
        console_say("%s cannot be killed, and is left behind", job_describe(rank));
    if (!job.is_cut_short && !world->is_stillborn)
        judge(rank, report, text);
    rank->is_gone = true;
    world->live--;
    job.live--;
    job.list.entries[rank->host->index].used--;
    /* A rank that has waited in MPI_Finalize is missed by nobody that it knew of. But after a spawn or
     * connect that failed on its side only, another world counts it as connected, and would wait for it. */
    bool may_be_missed = !(rank->is_finalized && rank->has_waited) || connections_hold(world);
    if (!job.is_cut_short && may_be_missed)
        tell_survivors(rank);
    if (!world->is_ending && !job.is_cut_short && !world->is_stillborn)
        services_take_card(rank, NULL);
    services_forget(rank);
    connections_drop(rank);
    spawns_cancel_orphans();
    /* Only now is it certain that these exits were not failures. */
    if (rank->is_pardoned && !world->first_pardoned_status)
        world->first_pardoned_status = rank->status;
    if (!world->live && !world->is_mpi && (world->first_pardoned_status || rank->is_pardoned)) {
        verdict_note_survivor();
        verdict_note(WEIGHT_EXIT, world->first_pardoned_status, rank, NULL);
    }
}

void policy_on_exit(struct rank *rank, struct exit_report report, const char *text)
{
    if (rank->is_gone)
        return;
    note_exit(rank, report, text);
    forget_finished_worlds();
}

void policy_on_lost_host(struct host *host, const char *why)
{
    unsigned count = job.list.entries[host->index].used;
    bool is_told = false;
    job.list.entries[host->index].slots = 0;
    events_write(NULL, "host-lost", "{s:s}", "host", host->name);
    for (struct world *world = job.worlds; world; world = world->hh.next) {
        for (struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
            if (rank->host != host || rank->is_gone)
                continue;
            char *line = text_format("host %s %s, with %s%s", host->name, why, job_describe(rank),
                                     count > 1 ? " and its other ranks" : "");
            note_exit(rank, (struct exit_report){.kind = EXIT_HOST_LOST},
                      is_told && !world->spawner.world ? "" : line);
            is_told = true;
            free(line);
        }
    }
    forget_finished_worlds();
}
