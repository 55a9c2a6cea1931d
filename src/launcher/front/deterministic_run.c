#include "launcher/front/deterministic_run.h"

#include "base/cleanup_journal.h"
#include "base/deterministic/delay.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/notice.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/turn.h"
#include "base/job_signals.h"
#include "base/settings.h"
#include "launcher/common/descendants.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/deterministic/schedule_file.h"
#include "launcher/deterministic/supervisor.h"
#include "launcher/deterministic/world_ids.h"
#include "launcher/front/console_output.h"
#include "launcher/front/event_log.h"
#include "launcher/front/front_state.h"
#include "launcher/options/stdio_options.h"
#include "launcher/policy/policy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>

/* How long a signal waits for the front end to get the turn, in real time. */
#define SIGNAL_PATIENCE (1 * SECOND)
/* --timeout also bounds the real time of one turn, but not below this, so that load changes no run. */
#define MIN_TURN_LIMIT (5 * SECOND)

static FILE *record_file;
static char *overrun; /* the line for a turn that has outlasted --timeout, until the policy has it */

static void refuse_options_without_it(void)
{
    static const char *const flags[] = {"schedule", "record-schedule", "step-log", "hold-at", "max-steps"};
    for (size_t i = 0; i < array_length(flags); i++)
        if (setting_text(setting_find(flags[i]))[0])
            startup_error(STATUS_USAGE, "--%s goes only with --deterministic", flags[i]);
    if (settings.max_turn != NEVER)
        startup_error(STATUS_USAGE, "--max-turn goes only with --deterministic");
}

static void refuse_what_is_real(const struct host_list *hosts)
{
    for (uint32_t i = 0; i < hosts->count && strcmp(settings.launcher, "fork") != 0; i++)
        if (!host_is_this_machine(hosts->entries[i].name))
            startup_error(STATUS_USAGE,
                          "--deterministic cannot use the host %s, since it runs on this machine alone; "
                          "--virtual-hosts or --launcher fork lets this one stand for several",
                          hosts->entries[i].name);
    if (settings.transport == TRANSPORT_OFI)
        startup_error(STATUS_USAGE,
                      "--deterministic cannot use --transport ofi, since it carries the messages itself");
    if (stdio_options.input_rank == INPUT_TO_ALL)
        startup_error(STATUS_USAGE, "--deterministic cannot give the standard input to more than one rank");
}

static uint64_t read_step(const char *flag, const char *text)
{
    unsigned step = 0;
    if (text[0] && !text_to_count(text, INT32_MAX, &step))
        startup_error(STATUS_USAGE, "--%s takes a number from 1 to %d, not '%s'", flag, INT32_MAX, text);
    return step;
}

static FILE *create_file(const char *what, const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file)
        startup_error(STATUS_USAGE, "cannot write the %s %s: %s", what, path,
                      limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    return file;
}

static void apply_options(void)
{
    shared_state->hold_step = read_step("hold-at", settings.hold_at);
    shared_state->step_limit = read_step("max-steps", settings.max_steps);
    if (!settings.schedule[0])
        delay_draw_from(settings.seed, settings.failure_timeout);
    else if (strcmp(settings.schedule, "plain") != 0)
        schedule_file_load(settings.schedule);
    if (settings.record_schedule[0])
        record_file = create_file("schedule", settings.record_schedule);
    shared_state->records_delays = record_file != NULL;
    if (!settings.step_log[0])
        return;
    fclose(create_file("step log", settings.step_log));
    /* The ranks append to it, from folders of their own. */
    if (!realpath(settings.step_log, shared_state->step_log_path))
        startup_error(STATUS_USAGE, "cannot write the step log %s: %m", settings.step_log);
}

static void log_notice(const char *text)
{
    event_log_write(NULL, "determinism", "{s:o}", "text", event_log_text(text));
}

/* Another thread has the turn and may never give it up, so there is no orderly end. */
static _Noreturn void abandon(int status, const char *line)
{
    log_notice(line);
    event_log_write(NULL, "verdict", "{s:i, s:o}", "status", status, "text", event_log_text(line));
    deterministic_run_stop();
    descendants_kill(KILL_TIMEOUT);
    shared_state_follow_growth();
    if (record_file && !schedule_file_write(record_file))
        startup_print("cannot write the schedule %s: %m", settings.record_schedule);
    journal_sweep(settings.journal_dir, NULL);
    startup_print("%s", line);
    _exit(status);
}

static int find_pending_signal(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (int signal = 1; signal < NSIG; signal++)
        if (job_signal_is_forwarded(signal) && sigismember(&pending, signal) == 1 &&
            sigismember(&settings.warn_signals, signal) != 1)
            return signal;
    return 0;
}

/* 0 if it cannot be read. */
static int64_t processor_time_of(const struct scheduled_process *process)
{
    pid_t pid = process->program_pid ? process->program_pid : process->pid;
    clockid_t clock;
    struct timespec used;
    if (!pid || clock_getcpuclockid(pid, &clock) != 0 || libc.clock_gettime(clock, &used) != 0)
        return 0;
    return nanoseconds_of(&used);
}

/* Processor time, unlike real time, does not grow with the machine's load. */
static void limit_processor_time(const struct scheduled_process *holder, bool is_new_turn)
{
    static int64_t used_before;
    if (settings.max_turn == NEVER || !holder || !holder->is_rank || shared_state->is_held)
        return;
    int64_t used = processor_time_of(holder);
    if (is_new_turn || !used_before)
        used_before = used;
    if (used - used_before < settings.max_turn)
        return;
    event_log_write(NULL, "stuck", "{s:i, s:i, s:s, s:s, s:[]}", "world", (int)holder->world_serial, "rank",
                    (int)holder->id.rank, "why", "timeout", "state", "is computing", "details");
    abandon(termination_exit_status(TERMINATION_JOB_TIMEOUT, 0),
            text_format(
                "the job's limit of %g s for one turn has been reached: %s computes, and makes no MPI call",
                (double)settings.max_turn / SECOND, notice_name_of(holder).text));
}

static void limit_turn(void)
{
    static uint64_t turn_count, step_count;
    static int64_t unchanged_since, signalled_since;
    int64_t now = libc_real_time();
    struct scheduled_process *holder = turn_holder();
    bool is_new_turn = turn_count != shared_state->turn_count || step_count != shared_state->step_count;
    limit_processor_time(holder, is_new_turn);
    if (is_new_turn || !holder) {
        turn_count = shared_state->turn_count;
        step_count = shared_state->step_count;
        unchanged_since = signalled_since = now;
        return;
    }
    int signal = find_pending_signal();
    if (!signal)
        signalled_since = now;
    if (now - signalled_since >= SIGNAL_PATIENCE && !(holder->is_rank && turn_revoke(holder)))
        abandon(termination_exit_status(TERMINATION_LAUNCHER_SIGNAL, signal),
                text_format("the job is killed for signal %d, since %s does not give up its turn", signal,
                            notice_name_of(holder).text));
    bool has_overrun = now - unchanged_since >= settings.timeout && now - unchanged_since >= MIN_TURN_LIMIT;
    if (!has_overrun || !holder->is_rank || shared_state->is_held || holder != turn_holder())
        return;
    overrun =
        text_format("the job's time limit has passed in real time, in which %s has not given up its turn; "
                    "--deterministic cannot run another rank until it calls MPI or sleeps",
                    notice_name_of(holder).text);
    if (!turn_revoke(holder))
        abandon(termination_exit_status(TERMINATION_JOB_TIMEOUT, 0), overrun);
    own_process->must_run_event_loop = true;
}

static void look_outside(void)
{
    if (shared_state->refusal_state == REFUSAL_WRITTEN)
        abandon(STATUS_USAGE, text_format("--deterministic cannot %s", shared_state->refusal));
    if (!supervisor_is_running())
        abandon(EXIT_FAILURE, "--deterministic cannot go on, since its supervisor has been killed");
    limit_turn();
    shared_state->front_end_wants_turn = true;
}

void deterministic_run_start(const struct host_list *hosts)
{
    if (!settings.deterministic) {
        refuse_options_without_it();
        return;
    }
    refuse_what_is_real(hosts);
    libc_load();
    errno = shared_state_create();
    if (errno)
        startup_error(EXIT_FAILURE, "--deterministic cannot make a segment of System V shared memory: %m");
    apply_options();
    /* So that addresses in the ranks are the same too. Some containers forbid it. */
    personality((unsigned long)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
    own_process = shared_state_add_process();
    own_process->pid = getpid();
    if (!supervisor_start())
        startup_error_errno(LIMIT_TASK, "--deterministic cannot start its supervisor");
    if (!redirect_own_calls()) {
        deterministic_run_stop();
        startup_error(STATUS_USAGE, "--deterministic cannot redirect calls of the C library on this system");
    }
    turn_hooks.while_waiting = look_outside;
    turn_enter(&own_process->threads[0]);
    front.epoch = turn_now();
}

static void print_notices(void)
{
    static uint32_t printed_count;
    for (; printed_count < shared_state->notice_count; printed_count++) {
        console_print("%s", shared_state->notices[printed_count]);
        log_notice(shared_state->notices[printed_count]);
    }
}

static void on_round(UNUSED struct ev_loop *loop, UNUSED ev_check *watcher, UNUSED int events)
{
    print_notices();
    if (overrun)
        policy_on_limit(&front.job, overrun, clock_now());
    free(overrun);
    overrun = NULL;
    uint64_t limit = shared_state->step_limit;
    if (!limit || shared_state->step_count < limit)
        return;
    shared_state->step_limit = 0;
    char *line = text_format("the job's limit of %" PRIu64 " steps has been reached", limit);
    policy_on_limit(&front.job, line, clock_now());
    free(line);
}

void deterministic_run_watch(void)
{
    static ev_check watcher;
    ev_check_init(&watcher, on_round);
    if (own_process)
        ev_check_start(EV_DEFAULT, &watcher);
}

int deterministic_run_finish(int status)
{
    if (!own_process)
        return status;
    schedule_file_compare_end();
    if (shared_state->hold_step > shared_state->step_count)
        notice_post("no rank was held, since the job had only %" PRIu64 " steps",
                    (uint64_t)shared_state->step_count);
    print_notices();
    event_log_write(NULL, "steps", "{s:I}", "count", (json_int_t)shared_state->step_count);
    FILE *file = record_file;
    record_file = NULL;
    if (!file || schedule_file_write(file))
        return status;
    console_print("cannot write the schedule %s: %s", settings.record_schedule,
                  limit_explain(errno, LIMIT_FILE_SIZE, 0).text);
    return status ? status : EXIT_FAILURE;
}

void deterministic_run_stop(void)
{
    if (!own_process || process_index_of(own_process) != 0) /* an agent inherits the exit handlers */
        return;
    supervisor_stop();
    own_thread = NULL;
    own_process = NULL;
}

void deterministic_run_random_bytes(void *bytes, size_t count)
{
    /* The policy draws ids and keys, and a key stays a secret. */
    if (own_process && count == sizeof(uint64_t))
        memcpy(bytes, &(uint64_t){world_id_of_serial(front.job.world_count)}, count);
    else
        randombytes_buf(bytes, count);
}
