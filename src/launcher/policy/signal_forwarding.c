#include "launcher/policy/signal_forwarding.h"

#include "base/job_signals.h"
#include "launcher/policy/job_cancel.h"

#include <assert.h>

/* While reports of a signal follow each other closely, it has been sent as often as any one receiver has got
 * it. Returns whether this report raises that number. */
static bool count_report(struct job *job, unsigned receiver_counts[NSIG], int signal)
{
    assert(job_signal_is_forwarded(signal));
    struct signal_counts *counts = &job->signals;
    if (job->now >= counts->valid_until[signal]) {
        counts->sent[signal] = 0;
        counts->at_front_end[signal] = 0;
        counts->at_step[signal] = 0;
        for (uint32_t i = 0; i < job->host_count; i++)
            job->hosts[i].signal_counts[signal] = 0;
    }
    counts->valid_until[signal] = job->now + SAME_SIGNAL_PERIOD;
    receiver_counts[signal]++;
    if (receiver_counts[signal] <= counts->sent[signal])
        return false;
    counts->sent[signal]++;
    return true;
}

static bool is_warning(const struct job *job, int signal)
{
    return sigismember(&job->setup.warn_signals, signal) == 1;
}

static void log_signal(struct job *job, const struct host *host, int signal, const char *action)
{
    job_log(job,
            (struct job_event){.kind = JOB_EVENT_SIGNAL, .host = host, .signal = signal, .action = action});
}

static void handle_signal(struct job *job, const struct host *host, int signal)
{
    if (is_warning(job, signal)) {
        log_signal(job, host, signal, "warn");
        job->warning_signal = signal;
        job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_WARN, .number = signal}, NULL, 0);
    } else if (job_signal_terminates(signal) && !job_is_canceled(job)) {
        log_signal(job, host, signal, "terminate");
        job_cancel_on_signal(job, signal);
    } else {
        log_signal(job, host, signal, "forward");
        job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_FORWARD_SIGNAL, .number = signal},
                              NULL, 0);
    }
}

/* Only a user who insists at mpiexec itself cuts the grace short. A cancellation that an agent has reported
 * first may reach mpiexec at any later time, and is then no second signal. */
void signal_forwarding_on_own_signal(struct job *job, int signal)
{
    bool is_new = count_report(job, job->signals.at_front_end, signal);
    bool terminates = job_signal_terminates(signal) && !is_warning(job, signal);
    if (terminates && job->is_canceled_from_elsewhere) {
        job->is_canceled_from_elsewhere = false;
    } else if (terminates && job_is_canceled(job)) {
        log_signal(job, NULL, signal, "terminate");
        job_cancel_on_signal(job, signal);
    } else if (is_new) {
        handle_signal(job, NULL, signal);
    }
}

static void on_signal_elsewhere(struct job *job, const struct host *host, unsigned counts[NSIG], int signal)
{
    bool was_canceled = job_is_canceled(job);
    if (count_report(job, counts, signal))
        handle_signal(job, host, signal);
    if (!was_canceled && job_is_canceled(job))
        job->is_canceled_from_elsewhere = true;
}

void signal_forwarding_on_step_signal(struct job *job, int signal)
{
    on_signal_elsewhere(job, NULL, job->signals.at_step, signal);
}

void signal_forwarding_on_agent_signal(struct job *job, struct host *host, int signal)
{
    on_signal_elsewhere(job, host, host->signal_counts, signal);
}

void signal_forwarding_on_host_ready(struct job *job, const struct host *host)
{
    if (job->warning_signal)
        job_send_to_host(job, host, (struct agent_message){.type = AGENT_WARN, .number = job->warning_signal},
                         NULL, 0);
}
