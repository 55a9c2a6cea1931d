#include "launcher/policy/host_monitor.h"

#include "launcher/policy/job_stages.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/restart.h"

#include <sys/param.h>

enum { PINGS_PER_TIMEOUT = 10 };
/* After a short cut, TCP can pause for as long again. So a host's own silence counts only after this many
 * timeouts, and after one if the ranks, whose datagrams do not pause, find it silent too. */
enum { UNCONFIRMED_TIMEOUTS = 3 };

static bool is_silent(const struct job *job, const struct host *host)
{
    int64_t timeouts = host->is_accused ? 1 : UNCONFIRMED_TIMEOUTS;
    return (job->now - MAX(host->last_ack_time, host->last_heard_time)) / timeouts >=
           job->setup.failure_timeout;
}

/* Then the silence may be the relay's, or the host's answer may be queued on the same link as the relay's. */
static bool is_behind_late_relay(const struct job *job, const struct host *host)
{
    const struct job_driver *driver = job->setup.driver;
    while (driver->relay_of && (host = driver->relay_of(job, host)))
        if (host->state == HOST_READY && job->ping_count - host->last_acked_ping >= PINGS_PER_TIMEOUT / 2)
            return true;
    return false;
}

void host_monitor_on_ping_timer(struct job *job)
{
    /* While mpiexec itself was stopped it sent no pings, so that time is not the hosts' silence. */
    int64_t lateness = job->now - job->timers[TIMER_HOST_PING];
    job_set_timer(job, TIMER_HOST_PING, job->setup.failure_timeout / PINGS_PER_TIMEOUT);
    struct host *end = job->hosts + job->host_count;
    for (struct host *host = job->hosts; host < end; host++) {
        host->last_ack_time = MIN(host->last_ack_time + lateness, job->now);
        host->last_heard_time = MIN(host->last_heard_time + lateness, job->now);
        if (is_behind_late_relay(job, host))
            host->last_heard_time = job->now;
    }
    for (struct host *host = job->hosts; host < end; host++) {
        if (host->state != HOST_READY || !is_silent(job, host))
            continue;
        restart_on_silent_host(job, host);
        job_stages_on_host_lost(job, host, "went silent");
    }
    job->ping_count++;
    job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_PING, .number = (int32_t)job->ping_count},
                          NULL, 0);
}

static void rule_on_accusation(struct job *job, const struct rank *accuser, struct process_id accused_id)
{
    /* Of two ranks that accuse each other, only the first to be heard is believed. */
    if (rank_is_gone(accuser) || accuser->is_being_fenced || job_is_canceled(job))
        return;
    struct rank *accused = job_find_rank(job, accused_id);
    if (!accused) {
        /* Its whole world has finished and been forgotten. */
        job_announce_termination(job, &(struct rank){.id = accused_id, .cause = TERMINATION_FINALIZED},
                                 accuser->id);
        return;
    }
    if (rank_is_gone(accused)) {
        /* Nobody is told of a rank that has passed the finalize barrier. If its own word was lost, its whole
         * world waits, and only one rank watches it. */
        bool is_missed_by_all = accused->cause == TERMINATION_FINALIZED && accused->world == accuser->world;
        job_announce_termination(job, accused,
                                 is_missed_by_all ? every_rank_of(accused->id.world) : accuser->id);
        return;
    }
    job_log(job, (struct job_event){.kind = JOB_EVENT_ACCUSE, .rank = accuser, .accused = accused});
    accused->is_being_fenced = true;
    accused->host->is_accused = true;
    job_send_to_host(job, accused->host, (struct agent_message){.type = AGENT_FENCE, .rank = accused->id},
                     NULL, 0);
}

/* A host that can send but not receive accuses everybody, so the accuser's host must answer a ping first. The
 * accusation travels in that ping and comes back in its acknowledgement. */
void host_monitor_on_accusation(struct job *job, const struct rank *accuser, struct process_id accused)
{
    struct agent_message ping = {
        .type = AGENT_PING, .number = (int32_t)job->ping_count, .rank = accuser->id, .link.subject = accused};
    job_send_to_host(job, accuser->host, ping, NULL, 0);
}

void host_monitor_on_ping_ack(struct job *job, struct host *host, const struct agent_message *ack)
{
    host->last_ack_time = job->now;
    host->last_acked_ping = (uint32_t)ack->number;
    host->is_accused = false;
    const struct rank *accuser = job_find_rank(job, ack->rank);
    if (accuser)
        rule_on_accusation(job, accuser, ack->link.subject);
}
