#include "launcher/policy/job_cancel.h"

#include "launcher/common/text.h"
#include "launcher/policy/job_stages.h"
#include "launcher/policy/rank_reports.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/rank_table.h"
#include "launcher/policy/restart.h"

#include <assert.h>
#include <signal.h>

/* Scripts look for the line of a certain rank in what --timeout prints. */
enum { MAX_RANKS_LISTED_SINGLY = 64 };
/* A rank times its own termination handler, and should get there before the kill. */
#define GRACE_MARGIN (100 * MILLISECOND)
/* An agent waits once for its ranks and once for their descendants. */
#define AGENT_FINISH_TIMEOUT (2 * KILL_TIMEOUT + SECOND)
/* Agents that have not all started have no rank to wait for. */
#define UNLAUNCHED_FINISH_TIMEOUT (200 * MILLISECOND)

static void enter(struct job *job, enum job_cancel_state state, int64_t duration)
{
    job->cancel_state = state;
    job_set_timer(job, TIMER_CANCEL_STEP, duration);
}

static void send_to_every_rank(struct job *job, struct agent_message message)
{
    message.rank = every_rank_of(EVERY_WORLD);
    job_send_to_all_hosts(job, message, NULL, 0);
}

static void kill_ranks(struct job *job)
{
    send_to_every_rank(job, (struct agent_message){.type = AGENT_KILL});
    enter(job, CANCEL_KILLED, AGENT_FINISH_TIMEOUT);
}

static void terminate_ranks(struct job *job, enum termination_cause cause, int status)
{
    struct link_message order = {.type = LINK_TERMINATE, .cause = cause, .value = status};
    send_to_every_rank(job, (struct agent_message){.type = AGENT_TERMINATE, .link = order});
    bool can_add_margin = job->setup.grace < NEVER - GRACE_MARGIN;
    enter(job, CANCEL_IN_GRACE, can_add_margin ? job->setup.grace + GRACE_MARGIN : NEVER);
}

/* A first signal does not do this, since SIGQUIT is the way to get a core of every rank. */
static void kill_core_dumps(struct job *job)
{
    job->are_core_dumps_killed = true;
    job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_KILL_CORE_DUMPS}, NULL, 0);
}

static bool is_in_mpi_world(const struct rank *rank)
{
    return rank->world->uses_mpi;
}

static void print_reports_and_terminate(struct job *job)
{
    /* A signal may have cut the collection short. */
    if (job->cancel_state != CANCEL_COLLECTING_WAIT_REPORTS)
        return;
    struct rank_table_options options = {
        .includes = is_in_mpi_world, .max_listed_singly = MAX_RANKS_LISTED_SINGLY, .shows_stacks = true};
    rank_table_print_with(job, options);
    rank_table_log(job, is_in_mpi_world, "timeout");
    terminate_ranks(job, TERMINATION_JOB_TIMEOUT, termination_exit_status(TERMINATION_JOB_TIMEOUT, 0));
}

void job_cancel_on_step_timer(struct job *job)
{
    job_set_timer(job, TIMER_CANCEL_STEP, NEVER);
    switch (job->cancel_state) {
    case CANCEL_NONE:
    case CANCEL_COLLECTING_WAIT_REPORTS:
        assert(!"the timer is not set in this state");
        break;
    case CANCEL_IN_GRACE:
        kill_ranks(job);
        break;
    case CANCEL_KILLED:
        if (job_is_dumping_core(job) && !job->are_core_dumps_killed)
            enter(job, CANCEL_KILLED, KILL_TIMEOUT);
        else
            job_stages_stop_waiting(job);
        break;
    }
}

void job_cancel_on_limit(struct job *job, const char *line)
{
    job_set_timer(job, TIMER_TIME_LIMIT, NEVER);
    bool has_launched = job->world_count > 0;
    bool has_finished =
        has_launched && !job->live_count && !job_is_dumping_core(job) && !restart_is_under_way(job);
    kill_core_dumps(job);
    if (job_is_canceled(job) || has_finished)
        return;
    job_note_outcome(job, OUTCOME_CANCELED, termination_exit_status(TERMINATION_JOB_TIMEOUT, 0), NULL, line);
    if (!has_launched) {
        enter(job, CANCEL_KILLED, UNLAUNCHED_FINISH_TIMEOUT);
        return;
    }
    enter(job, CANCEL_COLLECTING_WAIT_REPORTS, NEVER);
    rank_reports_collect(job, REPORT_STACKS, print_reports_and_terminate);
}

void job_cancel_on_time_limit(struct job *job)
{
    char *line =
        text_format("the job's time limit of %g s has passed", (double)job->setup.time_limit / SECOND);
    job_cancel_on_limit(job, line);
    free(line);
}

/* The ranks' own signal handlers get the grace, unless the user insists with a second signal. */
void job_cancel_on_signal(struct job *job, int signal)
{
    bool is_repeated = job_is_canceled(job);
    char *line = text_format("the job was ended by signal %d (%s) to mpiexec", signal, strsignal(signal));
    job_note_outcome(job, OUTCOME_CANCELED, termination_exit_status(TERMINATION_LAUNCHER_SIGNAL, signal),
                     NULL, line);
    free(line);
    if (is_repeated)
        kill_core_dumps(job);
    if (!job->world_count || (is_repeated && !job->live_count)) {
        enter(job, CANCEL_KILLED, NEVER);
        job_stages_stop_waiting(job);
    } else if (is_repeated) {
        kill_ranks(job);
    } else {
        send_to_every_rank(job, (struct agent_message){.type = AGENT_FORWARD_SIGNAL, .number = signal});
        /* A rank that is stopped could not act on it. */
        send_to_every_rank(job, (struct agent_message){.type = AGENT_SIGNAL, .number = SIGCONT});
        enter(job, CANCEL_IN_GRACE, job->setup.grace);
    }
}

void job_cancel_on_closed_output(struct job *job)
{
    if (job_is_canceled(job))
        return;
    int status = termination_exit_status(TERMINATION_LAUNCHER_SIGNAL, SIGPIPE);
    job_note_outcome(job, OUTCOME_CANCELED, status, NULL, NULL);
    terminate_ranks(job, TERMINATION_LAUNCHER_SIGNAL, status);
}

void job_cancel_on_deadlock(struct job *job)
{
    enter(job, CANCEL_COLLECTING_WAIT_REPORTS, NEVER);
}

/* The ranks see the same cause as if the time limit had passed, which is how such a job would have ended. */
void job_cancel_on_deadlock_reported(struct job *job)
{
    if (job->cancel_state == CANCEL_COLLECTING_WAIT_REPORTS)
        terminate_ranks(job, TERMINATION_JOB_TIMEOUT, STATUS_TIMEOUT);
}
