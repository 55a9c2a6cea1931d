#include "launcher/policy/restart.h"

#include "launcher/common/text.h"
#include "launcher/policy/spare_hosts.h"
#include "launcher/policy/world_launch.h"

#include <assert.h>
#include <stdio.h>

/* Such as a SIGUSR1 to mpiexec, for which the program has no handler. */
static bool has_died_of_forwarded_signal(const struct job *job, const struct rank *failed)
{
    int signal = failed->status - STATUS_SIGNAL_BASE;
    return signal > 0 && signal < NSIG && job->signals.sent[signal] > 0;
}

/* Worlds that have disconnected, and ranks that have finalized, would outlive the failure under `abort`. */
static void terminate_attempt(struct job *job, struct link_message order)
{
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        if (!world_is_terminating(world)) {
            struct agent_message message = {
                .type = AGENT_TERMINATE, .rank = every_rank_of(world->id), .link = order};
            job_send_to_all_hosts(job, message, NULL, 0);
            world->termination_order = order;
        }
        world->termination = WORLD_TERMINATING_WITH_JOB;
        world->has_root_cause = true;
    }
    struct agent_message kill = {.type = AGENT_KILL_FINALIZED, .rank = every_rank_of(EVERY_WORLD)};
    job_send_to_all_hosts(job, kill, NULL, 0);
}

static void refuse_for_quit(struct job *job)
{
    job_print(job, "the job is not restarted, since a rank has quit");
}

void restart_on_failure(struct job *job, const struct rank *failed)
{
    struct job_restart *restart = &job->restart;
    if (job->setup.on_failure != ON_FAILURE_RESTART || has_died_of_forwarded_signal(job, failed))
        return;
    if (restart->has_quit) {
        refuse_for_quit(job);
    } else if (restart->count_since_checkpoint >= job->setup.max_restarts) {
        job_print(job,
                  "the job is not restarted, since it has used up --max-restarts %u with no new checkpoint",
                  job->setup.max_restarts);
    } else {
        restart->stage = RESTART_TERMINATING;
        snprintf(restart->cause, sizeof restart->cause, "%s",
                 job->verdict.line ? job->verdict.line : "a rank has failed");
        terminate_attempt(job, failed->world->termination_order);
    }
}

void restart_on_quit(struct job *job)
{
    job->restart.has_quit = true;
    if (restart_is_under_way(job))
        refuse_for_quit(job);
    job->restart.stage = RESTART_NONE;
}

void restart_on_new_checkpoint(struct job *job)
{
    job->restart.count_since_checkpoint = 0;
    job->restart.has_checkpoint = true;
}

void restart_on_host_cleared(UNUSED struct job *job, struct host *host)
{
    host->is_being_cleared = false;
}

/* On its own machine, the front end waits for the watchdog when it drops the host. */
void restart_on_silent_host(struct job *job, const struct host *host)
{
    if (job->setup.on_failure == ON_FAILURE_RESTART && host->entry->is_remote && host->entry->slots)
        job_set_timer(job, TIMER_HOST_LEASE, agent_lease(job->setup.failure_timeout) + AGENT_LEASE_MARGIN);
}

void restart_on_lease_timer(struct job *job)
{
    job_set_timer(job, TIMER_HOST_LEASE, NEVER);
}

static void clear_hosts(struct job *job)
{
    job->restart.stage = RESTART_CLEARING;
    for (uint32_t i = 0; i < job->host_count; i++)
        job->hosts[i].is_being_cleared = true;
    struct agent_message message = {.type = AGENT_CLEAR_ATTEMPT, .number = (int32_t)job->restart.count + 1};
    job_send_to_all_hosts(job, message, NULL, 0);
}

/* Its agent begins at the first attempt, and may have missed the order to clear one. */
void restart_on_added_host(struct job *job, struct host *host)
{
    unsigned count = job->restart.count + (job->restart.stage == RESTART_CLEARING ? 1 : 0);
    if (count > 0)
        job_send_to_host(job, host,
                         (struct agent_message){.type = AGENT_CLEAR_ATTEMPT, .number = (int32_t)count}, NULL,
                         0);
}

static bool has_usable_host(const struct job *job)
{
    for (const struct host *host = job->hosts; host < job->hosts + job->host_count; host++)
        if (host->state == HOST_READY && (host->entry->slots || host->entry->spare_slots))
            return true;
    return false;
}

static bool may_old_attempt_run(const struct job *job)
{
    for (uint32_t i = 0; i < job->host_count; i++)
        if (job->hosts[i].is_being_cleared && job->hosts[i].state == HOST_READY)
            return true;
    return job->timers[TIMER_HOST_LEASE] != NEVER;
}

/* Those that stay are counted first, so that the others find the hosts that are least full. */
static uint32_t *place_again(struct job *job, const struct world *old)
{
    uint32_t *placement = memory_zeroed(old->size, sizeof *placement);
    for (uint32_t i = 0; i < old->size; i++)
        if (old->ranks[i].host->state != HOST_LOST)
            placement[i] = spare_hosts_place_rank(job, old->ranks[i].host)->index;
    for (uint32_t i = 0; i < old->size; i++)
        if (old->ranks[i].host->state == HOST_LOST)
            placement[i] = spare_hosts_place_rank(job, old->ranks[i].host)->index;
    return placement;
}

/* "; host c takes over from b", for each spare that comes into use. */
static char *describe_spares(const struct job *job, const struct world *old, const uint32_t *placement)
{
    bool *is_described = memory_zeroed(job->host_count, sizeof *is_described);
    char *text = memory_copy_string("");
    for (uint32_t i = 0; i < old->size; i++) {
        const struct host *former = old->ranks[i].host;
        if (former->state != HOST_LOST || former->are_ranks_shared || is_described[former->index])
            continue;
        is_described[former->index] = true;
        char *longer = text_format("%s; host %s takes over from %s", text,
                                   job->hosts[placement[i]].entry->name, former->entry->name);
        free(text);
        text = longer;
    }
    free(is_described);
    return text;
}

static void launch_next_attempt(struct job *job)
{
    struct job_restart *restart = &job->restart;
    /* The table has the oldest first, and the first world is never removed before. */
    const struct world *old = job->worlds;
    assert(old->number == 0);
    uint32_t *placement = place_again(job, old);
    char *spares = describe_spares(job, old, placement);
    restart->stage = RESTART_NONE;
    restart->count++;
    job->spawned_world_count = 0;
    restart->count_since_checkpoint++;
    job_print(job, "restart %u: %s%s", restart->count, restart->cause, spares);
    job_log(job, (struct job_event){.kind = JOB_EVENT_RESTART, .cause = restart->cause});
    verdict_clear(&job->verdict);
    while (job->worlds)
        job_remove_world(job, job->worlds);
    job->setup.driver->restarting(job);
    world_launch_on(job, job->setup.plan, placement);
    job->setup.driver->launched(job);
    free(spares);
    free(placement);
}

bool restart_advance(struct job *job)
{
    if (!restart_is_under_way(job))
        return false;
    if (job_is_canceled(job) || !has_usable_host(job)) {
        if (!job_is_canceled(job))
            job_print(job, "the job is not restarted, since every host is lost");
        else /* the verdict will name only the signal or the time limit */
            job_print(job, "%s", job->restart.cause);
        job->restart.stage = RESTART_NONE;
        return false;
    }
    if (job->restart.stage == RESTART_TERMINATING)
        clear_hosts(job);
    if (!may_old_attempt_run(job))
        launch_next_attempt(job);
    return true;
}
