#include "launcher/policy/job_stages.h"

#include "launcher/common/text.h"
#include "launcher/policy/added_hosts.h"
#include "launcher/policy/rank_termination.h"
#include "launcher/policy/restart.h"
#include "launcher/policy/spawn.h"
#include "launcher/policy/world_launch.h"

#include <assert.h>

static bool are_all_hosts_past(struct job *job, enum host_state state)
{
    while (job->first_awaited_host < job->host_count && job->hosts[job->first_awaited_host].state > state)
        job->first_awaited_host++;
    return job->first_awaited_host == job->host_count;
}

static void drop_host(struct job *job, struct host *host)
{
    host->state = HOST_LOST;
    job->setup.driver->drop_host(job, host);
}

static void launch_first_world(struct job *job)
{
    job->stage = JOB_RUNNING;
    job_set_timer(job, TIMER_LAUNCH, NEVER);
    char *problem = NULL;
    world_launch(job, job->setup.plan, job->setup.mapping, &problem);
    assert(!problem); /* the caller has tried the placement, and no host has been lost since */
    job->setup.driver->launched(job);
    for (uint32_t i = 0; i < job->host_count; i++)
        job->hosts[i].last_ack_time = job->now;
    if (job->setup.failure_timeout != NEVER)
        job_set_timer(job, TIMER_HOST_PING, 0);
}

static void finish_agents(struct job *job)
{
    job->stage = JOB_FINISHING;
    job->first_awaited_host = 0;
    job_set_timer(job, TIMER_LAUNCH, NEVER);
    for (uint32_t i = 0; i < job->host_count; i++)
        if (job->hosts[i].state == HOST_STARTING)
            drop_host(job, &job->hosts[i]);
    job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_FINISH}, NULL, 0);
}

static void on_all_hosts_ready(struct job *job)
{
    char *problem = placement_settle(job->setup.hosts, job->setup.plan, &job->setup.mapping);
    if (!problem) {
        launch_first_world(job);
        return;
    }
    job_note_outcome(job, OUTCOME_FATAL, STATUS_USAGE, NULL, problem);
    free(problem);
    finish_agents(job);
}

static void give_verdict(struct job *job)
{
    job->stage = JOB_OVER;
    job_set_timer(job, TIMER_LAUNCH, NEVER);
    job_set_timer(job, TIMER_HOST_PING, NEVER);
    job->setup.driver->verdict(job, verdict_status(&job->verdict), job->verdict.line);
}

void job_stages_advance(struct job *job)
{
    if (job->stage == JOB_STARTING_AGENTS && are_all_hosts_past(job, HOST_CONNECTED))
        on_all_hosts_ready(job);
    spawn_launch_waiting(job);
    if (job->stage == JOB_RUNNING && !job->live_count && !job_is_dumping_core(job) && !restart_advance(job))
        finish_agents(job);
    if (job->stage == JOB_FINISHING && are_all_hosts_past(job, HOST_READY))
        give_verdict(job);
}

void job_stages_on_setup_failed(struct job *job, const struct host *host, int status, const char *why)
{
    char *line = text_format("host %s %s", host->entry->name, why);
    job_note_outcome(job, OUTCOME_FATAL, status, NULL, line);
    free(line);
    if (job->stage == JOB_STARTING_AGENTS)
        finish_agents(job);
}

void job_stages_on_host_lost(struct job *job, struct host *host, const char *why)
{
    if (host->state == HOST_FINISHED || host->state == HOST_LOST)
        return;
    /* In the tree, a connection that closes does not show that the host's processes are dead. */
    if (host->entry->is_in_tree)
        restart_on_silent_host(job, host);
    added_hosts_on_lost(host, why);
    drop_host(job, host);
    if (job->stage == JOB_STARTING_AGENTS)
        job_stages_on_setup_failed(job, host, termination_exit_status(TERMINATION_HOST_LOST, 0), why);
    else
        rank_termination_on_host_lost(job, host, why);
}

void job_stages_on_launch_timeout(struct job *job)
{
    job_set_timer(job, TIMER_LAUNCH, NEVER);
    for (uint32_t i = 0; i < job->host_count; i++)
        if (job->hosts[i].state < HOST_READY)
            job_stages_on_host_lost(job, &job->hosts[i], "did not answer within --launch-timeout");
}

void job_stages_stop_waiting(struct job *job)
{
    if (job->stage != JOB_OVER)
        give_verdict(job);
    job->setup.driver->stop_waiting(job);
}
