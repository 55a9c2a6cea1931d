#include "launcher/policy/policy.h"

#include "launcher/common/text.h"
#include "launcher/policy/added_hosts.h"
#include "launcher/policy/address_exchange.h"
#include "launcher/policy/connected_worlds.h"
#include "launcher/policy/deadlock_detector.h"
#include "launcher/policy/host_monitor.h"
#include "launcher/policy/job_cancel.h"
#include "launcher/policy/job_stages.h"
#include "launcher/policy/name_service.h"
#include "launcher/policy/pmix_fence.h"
#include "launcher/policy/rank_reports.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/rank_termination.h"
#include "launcher/policy/replacement.h"
#include "launcher/policy/restart.h"
#include "launcher/policy/signal_forwarding.h"
#include "launcher/policy/spawn.h"
#include "launcher/policy/successive_programs.h"
#include "launcher/policy/vote.h"

#include <assert.h>

/* Each must set its timer again, or stop it. */
static void (*const timer_handlers[JOB_TIMER_COUNT])(struct job *job) = {
    [TIMER_LAUNCH] = job_stages_on_launch_timeout,  [TIMER_TIME_LIMIT] = job_cancel_on_time_limit,
    [TIMER_RANK_REPORTS] = rank_reports_on_timer,   [TIMER_CANCEL_STEP] = job_cancel_on_step_timer,
    [TIMER_HOST_PING] = host_monitor_on_ping_timer, [TIMER_DEADLOCK] = deadlock_on_timer,
    [TIMER_HOST_LEASE] = restart_on_lease_timer,
};

void policy_create(struct job *job, const struct job_setup *setup, int64_t now)
{
    *job = (struct job){
        .setup = *setup, .now = now, .stage = JOB_STARTING_AGENTS, .host_count = setup->hosts->count};
    job->hosts = memory_zeroed(job->host_count + ADDED_HOST_LIMIT, sizeof *job->hosts);
    for (uint32_t i = 0; i < job->host_count; i++)
        job->hosts[i] = (struct host){.index = i, .entry = &setup->hosts->entries[i], .state = HOST_STARTING};
    for (int timer = 0; timer < JOB_TIMER_COUNT; timer++)
        job->timers[timer] = NEVER;
    job_set_timer(job, TIMER_LAUNCH, setup->launch_timeout);
    job_set_timer(job, TIMER_TIME_LIMIT, setup->time_limit);
}

void policy_destroy(struct job *job)
{
    name_service_clear(job);
    connected_worlds_clear(job);
    while (job->worlds)
        job_remove_world(job, job->worlds);
    verdict_clear(&job->verdict);
    spawn_clear(job);
    for (uint32_t i = 0; i < job->host_count; i++)
        free(job->hosts[i].start_failure);
    free(job->hosts);
}

int64_t policy_deadline(const struct job *job)
{
    int64_t deadline = NEVER;
    for (int timer = 0; timer < JOB_TIMER_COUNT; timer++)
        if (job->timers[timer] < deadline)
            deadline = job->timers[timer];
    return deadline;
}

void policy_tick(struct job *job, int64_t now)
{
    job->now = now;
    for (int timer = 0; timer < JOB_TIMER_COUNT; timer++) {
        if (job->timers[timer] > now)
            continue;
        timer_handlers[timer](job);
        job_stages_advance(job);
    }
}

static void replace_text(char **field, const char *text, size_t bytes)
{
    free(*field);
    *field = text_format("%.*s", (int)bytes, text);
}

static void on_hello(struct job *job, struct rank *rank)
{
    job_log(job, (struct job_event){.kind = JOB_EVENT_START, .rank = rank});
    rank_state_advance(rank, RANK_ON_INIT);
    if (!rank->world->uses_mpi)
        rank_termination_on_first_init(job, rank->world);
    rank->world->uses_mpi = true;
}

static void on_connection(struct job *job, const struct rank *rank, const struct link_message *message)
{
    const struct world *other = job_find_world(job, message->subject.world);
    if (!other)
        return;
    connected_worlds_set(job, rank, other->id, message->value);
    if (message->value == LINK_WORLD_CONNECTED)
        rank_termination_on_connected(job, rank, other);
}

static void on_rank_message(struct job *job, struct rank *rank, const struct link_message *message,
                            const char *payload, size_t bytes)
{
    switch (message->type) {
    case LINK_HELLO:
        on_hello(job, rank);
        if (message->value > 0)
            successive_programs_on_hello(job, rank, (unsigned)message->value);
        break;
    case LINK_VOTE:
        if (!world_is_terminating(rank->world))
            vote_add(job, rank, payload);
        break;
    case LINK_PROCESS_ADDRESS:
        if (!world_is_terminating(rank->world))
            address_exchange_add(job, rank, payload);
        break;
    case LINK_INITIALIZED:
        rank_state_advance(rank, RANK_ON_INIT);
        break;
    case LINK_FINALIZED:
        rank_state_advance(rank, message->value ? RANK_ON_BARRIER_PASSED : RANK_ON_FINALIZE);
        break;
    case LINK_LEAVING:
        rank_termination_on_leaving(job, rank, message, payload, bytes);
        break;
    case LINK_TERMINATED_BY_PEER:
        if (bytes)
            rank_termination_on_terminated_by_peer(job, rank, message);
        break;
    case LINK_EXPLAIN:
        replace_text(&rank->explanation, payload, bytes);
        break;
    case LINK_WAIT_REPORT:
        rank_reports_on_wait_report(job, rank, payload, bytes);
        break;
    case LINK_BLOCKED:
        deadlock_on_blocked(job, rank, payload, bytes);
        break;
    case LINK_UNBLOCKED:
        deadlock_on_unblocked(job, rank);
        break;
    case LINK_STILL_BLOCKED:
        deadlock_on_still_blocked(job, rank, message->value);
        break;
    case LINK_ACCUSE:
        host_monitor_on_accusation(job, rank, message->subject);
        break;
    case LINK_SPAWN:
        spawn_on_request(job, rank, message->value, payload, bytes);
        break;
    case LINK_REPLACE:
        replacement_on_request(job, rank, message->value, payload, bytes);
        break;
    case LINK_DISCARD:
        replacement_on_discard(job, rank, message->subject.world);
        break;
    case LINK_NO_PARENT:
        spawn_on_missed_parent(job, rank->world);
        break;
    case LINK_CONNECTION:
        on_connection(job, rank, message);
        break;
    case LINK_CHECKPOINT:
        restart_on_new_checkpoint(job);
        break;
    case LINK_ECHO:
        job_send_to_rank(job, rank, *message, NULL, 0);
        break;
    case LINK_PUBLISH:
    case LINK_UNPUBLISH:
    case LINK_LOOKUP:
        name_service_on_request(job, rank, message, payload, bytes);
        break;
    default:
        break;
    }
}

static void on_exited(struct job *job, struct rank *rank, const char *payload, size_t bytes)
{
    struct exit_report report;
    memcpy(&report, payload, sizeof report);
    char *detail = text_format("%.*s", (int)(bytes - sizeof report), payload + sizeof report);
    rank_termination_on_exit(job, rank, report, detail);
    deadlock_on_exit(job);
    free(detail);
}

/* The line keeps a user from interrupting a job that seems to hang. */
static void on_core_dump_began(struct job *job, struct host *host, struct rank *rank, int pid)
{
    host->core_dumps++;
    if (!rank)
        return;
    rank->pid = pid;
    job_print(job, "%s is dumping core, which mpiexec waits for", rank_describe(rank).text);
}

static void on_setup_failed(struct job *job, struct host *host, int status, const char *text, size_t bytes)
{
    char *why = text_format("cannot take part: %.*s", (int)bytes, text);
    if (host->promised_slots)
        job_stages_on_host_lost(job, host, why);
    else
        job_stages_on_setup_failed(job, host, status, why);
    free(why);
}

static void on_agent_message(struct job *job, struct host *host, const struct agent_message *message,
                             const char *payload, size_t bytes)
{
    struct rank *rank = job_find_rank_on_host(job, host->index, message->rank);
    bool is_live = rank && !rank_is_gone(rank);
    switch (message->type) {
    case AGENT_FROM_RANK:
        if (is_live && message->number)
            rank->pid = message->number;
        if (is_live)
            on_rank_message(job, rank, &message->link, payload, bytes);
        break;
    case AGENT_EXITED:
        if (is_live)
            on_exited(job, rank, payload, bytes);
        break;
    case AGENT_FENCE_REFUSED:
        if (is_live)
            rank->is_being_fenced = false;
        break;
    case AGENT_INSPECTED:
        if (is_live)
            rank_reports_on_inspected(job, rank, message->number, payload, bytes);
        break;
    case AGENT_INSPECTION_OVER:
        rank_reports_on_inspection_over(job, host, message->number);
        break;
    case AGENT_PING_ACK:
        host_monitor_on_ping_ack(job, host, message);
        break;
    case AGENT_CORE_DUMP_BEGAN:
        on_core_dump_began(job, host, rank, message->number);
        break;
    case AGENT_CORE_DUMP_ENDED:
        if (host->core_dumps)
            host->core_dumps--;
        break;
    case AGENT_PMIX_FENCE_ENTERED:
        pmix_fence_on_entered(job, message->rank.world, payload, bytes);
        break;
    case AGENT_SINGLETON:
        if (is_live)
            successive_programs_on_singleton(job, rank);
        break;
    case AGENT_PRINT:
        job_print(job, "%.*s", (int)bytes, payload);
        break;
    case AGENT_SETUP_FAILED:
        on_setup_failed(job, host, message->number, payload, bytes);
        break;
    case AGENT_READY:
        host->state = HOST_READY;
        if (bytes)
            memcpy(&host->entry->capacity, payload, sizeof host->entry->capacity);
        signal_forwarding_on_host_ready(job, host);
        added_hosts_on_ready(job, host);
        break;
    case AGENT_GOT_SIGNAL:
        signal_forwarding_on_agent_signal(job, host, message->number);
        break;
    case AGENT_ATTEMPT_CLEARED:
        restart_on_host_cleared(job, host);
        break;
    case AGENT_FINISHED:
        host->state = HOST_FINISHED;
        break;
    case AGENT_OUTPUT_HELD:
        rank_termination_on_output_held(job, host, message->number);
        break;
    case AGENT_OUTPUT:
    case AGENT_INPUT_TAKEN:
        break;
    default:
        job_stages_on_host_lost(job, host, "sent a message that is not an agent's");
    }
}

void policy_on_message(struct job *job, uint32_t host, const struct agent_message *message,
                       const char *payload, size_t bytes, int64_t now)
{
    assert(host < job->host_count && job->hosts[host].state != HOST_LOST);
    job->now = now;
    on_agent_message(job, &job->hosts[host], message, payload, bytes);
    job_stages_advance(job);
}

void policy_on_agent_connected(struct job *job, uint32_t host)
{
    assert(host < job->host_count && job->hosts[host].state == HOST_STARTING);
    job->hosts[host].state = HOST_CONNECTED;
}

void policy_on_route_changed(struct job *job, uint32_t host, int64_t now)
{
    assert(host < job->host_count);
    job->hosts[host].last_ack_time = now;
}

void policy_on_host_heard(struct job *job, uint32_t host, int64_t now)
{
    assert(host < job->host_count);
    job->hosts[host].last_heard_time = now;
}

void policy_on_host_lost(struct job *job, uint32_t host, const char *why, int64_t now)
{
    assert(host < job->host_count);
    job->now = now;
    job_stages_on_host_lost(job, &job->hosts[host], why);
    job_stages_advance(job);
}

void policy_on_signal(struct job *job, int signal, int64_t now)
{
    job->now = now;
    signal_forwarding_on_own_signal(job, signal);
    job_stages_advance(job);
}

void policy_on_step_signal(struct job *job, int signal, int64_t now)
{
    job->now = now;
    signal_forwarding_on_step_signal(job, signal);
}

void policy_on_where_request(struct job *job, void (*answer)(struct job *job), int64_t now)
{
    job->now = now;
    rank_reports_collect(job, REPORT_STACKS, answer);
}

void policy_on_fault_fired(struct job *job, int index)
{
    job->restart.fired_faults |= UINT64_C(1) << index;
}

void policy_on_limit(struct job *job, const char *line, int64_t now)
{
    job->now = now;
    job_cancel_on_limit(job, line);
    job_stages_advance(job);
}

void policy_on_closed_output(struct job *job, int64_t now)
{
    job->now = now;
    job_cancel_on_closed_output(job);
}

void policy_on_outside_parent_exit(struct job *job, int64_t now)
{
    job->now = now;
    job->is_outside_parent_gone = true;
    spawn_kill_orphans(job);
}
