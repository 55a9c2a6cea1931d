#include "core/deterministic/scheduled_rank.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/notice.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/turn.h"
#include "base/procfs.h"
#include "base/random_source_interface.h"
#include "base/settings.h"
#include "core/deterministic/application_thread.h"
#include "core/deterministic/call_steps.h"
#include "core/deterministic/program_calls.h"
#include "core/deterministic/spin_detection.h"
#include "core/engine/library_engine.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define SUPERVISOR_POLL_INTERVAL (100 * MICROSECOND)

static const char *obstacle = "was not started by it";

static bool has_unread(int stream)
{
    int unread = 0;
    return ioctl(stream, FIONREAD, &unread) == 0 && unread > 0;
}

/* So the job's output is in the order in which the ranks have written it. */
static void announce_output(void)
{
    struct scheduled_process *agent = &shared_state->processes[own_process->parent];
    int error = errno;
    if (has_unread(STDOUT_FILENO) || has_unread(STDERR_FILENO) || agent->has_output_set_aside)
        turn_wake_event_loop(agent);
    errno = error;
}

static void before_waiting(void)
{
    announce_output();
    spin_detection_stop_timer();
}

static uint64_t draw_by_count(UNUSED struct random_source *source)
{
    static uint64_t count;
    uint64_t key[2] = {rank_key_of(own_process), own_process->program_count};
    uint64_t number;
    count++;
    crypto_shorthash((uint8_t *)&number, (const uint8_t *)&count, sizeof count, (const uint8_t *)key);
    return number;
}

/* Its parent keeps the turn for it. */
static void leave_in_forked_child(void)
{
    own_thread = NULL;
    own_process = NULL;
}

static bool is_running(pid_t pid)
{
    char state = procfs_thread_state(pid, pid);
    return state && state != 'Z' && state != 'X';
}

/* False if another process of the rank has the library loaded, as when that has run this one. */
static bool claim(struct scheduled_process *process)
{
    for (pid_t earlier = process->program_pid; earlier && earlier != getpid();
         earlier = process->program_pid) {
        if (is_running(earlier))
            return false;
        libc_real_sleep(SUPERVISOR_POLL_INTERVAL);
    }
    pid_t earlier = process->program_pid;
    return atomic_compare_exchange_strong(&process->program_pid, &earlier, getpid());
}

static struct scheduled_process *find_own_process(const char *variable)
{
    char *rest;
    int id = (int)strtol(variable, &rest, 10);
    unsigned long index = *rest == ':' ? strtoul(rest + 1, NULL, 10) : 0;
    obstacle = "cannot map its shared memory: it has another version of Exeunt, or another user or namespace";
    if (!shared_state_attach(id) || !index || index >= shared_state->process_count)
        return NULL;
    obstacle = "runs beside another of its rank that has loaded the library, or after the rank has exited";
    struct scheduled_process *process = &shared_state->processes[index];
    return !process->has_exited && claim(process) ? process : NULL;
}

void scheduled_rank_attach(void)
{
    const char *variable = getenv(SHARED_STATE_VARIABLE);
    if (!variable)
        return;
    libc_load();
    own_process = find_own_process(variable);
    if (!own_process)
        return;
    libc.kill(shared_state->supervisor_pid, SIGUSR1);
    turn_enter(&own_process->threads[0]);
    own_process->entered_thread = 0; /* an earlier program may have exited within MPI */
    own_process->program_count++;
    own_process->thread_count = 1; /* an exec has ended the others */
    if (!redirect_own_calls())
        notice_refuse("redirect the calls of the library in %s", notice_name_of(own_process).text);
    program_calls_redirect();
    application_thread_adopt();
    pthread_atfork(NULL, NULL, leave_in_forked_child);
    turn_hooks.before_waiting = before_waiting;
    system_random_source.next = draw_by_count;
}

bool scheduled_rank_is_attached(void)
{
    return own_process != NULL;
}

int scheduled_rank_begin_init(void)
{
    if (!own_process)
        return MPI_SUCCESS;
    application_thread_adopt();
    application_thread_enter(); /* it leaves at the end of the call, where the hook is set by then */
    program_calls_redirect();   /* in what has been loaded since */
    return MPI_SUCCESS;
}

int scheduled_rank_check(void)
{
    if (own_process || !settings.deterministic || launch_info->is_run_by_a_rank)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_OTHER, "mpiexec --deterministic cannot schedule this process, which %s",
                        obstacle);
}

void scheduled_rank_adapt_engine(void)
{
    /* The number of processors must not choose a collective's algorithm. */
    library_engine->self->contact.oversubscribed = false;
    /* Nothing happens while this rank has the turn, so it gives way whenever it has found nothing. */
    library_progress->setup.oversubscribed = true;
    library_progress->setup.sleeps_at_once = true;
}

int scheduled_rank_watch_calls(void)
{
    return own_process ? call_steps_start() : MPI_SUCCESS;
}
