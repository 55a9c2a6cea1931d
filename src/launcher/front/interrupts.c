#include "launcher/front/interrupts.h"

#include "base/clock.h"
#include "base/settings.h"
#include "launcher/common/system.h"
#include "launcher/front/console.h"
#include "launcher/front/verdict.h"

#include <signal.h>

/* How long the ranks have to say where they are, and how many of them are shown. */
#define INQUIRY_SECONDS 0.2
enum { MOST_WHEREABOUTS = 64 };

static void (*stop_waiting)(void);
static ev_timer limit, next_step;
static bool are_core_dumps_cut;

static void signal_ranks(int signal)
{
    job_tell_hosts((struct wire_message){.type = WIRE_SIGNAL, .number = signal, .rank = every_rank_of(0)},
                   NULL, 0);
}

static void on_last_chance(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    if (job_is_dumping_core() && !are_core_dumps_cut)
        timer_arm(timer, on_last_chance, STUCK_SECONDS);
    else
        stop_waiting();
}

/* A first signal does not do this, since SIGQUIT is the way to get a core of every rank. */
static void cut_core_dumps(void)
{
    are_core_dumps_cut = true;
    job_tell_hosts((struct wire_message){.type = WIRE_CUT_CORE_DUMPS}, NULL, 0);
}

static void kill_ranks(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    job_tell_hosts((struct wire_message){.type = WIRE_KILL, .number = EXIT_ENDED, .rank = every_rank_of(0)},
                   NULL, 0);
    timer_arm(&next_step, on_last_chance, 2 * STUCK_SECONDS + 1);
}

static void cut_short(int status, char *line)
{
    job.is_cut_short = true;
    verdict_note(WEIGHT_CUT_SHORT, status, NULL, line);
}

static void end_ranks(enum termination_cause cause, int status)
{
    job_tell_hosts((struct wire_message){WIRE_END, 0, every_rank_of(0), {LINK_END, cause, status, {0}}}, NULL,
                   0);
    timer_arm(&next_step, kill_ranks, to_seconds(settings.grace) + 0.1);
}

void interrupts_hear_closed_output(void)
{
    if (job.is_cut_short)
        return;
    cut_short(STATUS_SIGNAL_BASE + SIGPIPE, NULL);
    end_ranks(TERMINATION_LAUNCHER_SIGNAL, STATUS_SIGNAL_BASE + SIGPIPE);
}

static void show_whereabouts(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    unsigned shown = 0;
    for (const struct world *world = job.worlds; world; world = world->hh.next)
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++)
            if (!rank->is_gone && world->is_mpi && shown++ < MOST_WHEREABOUTS)
                console_say("%s %s", job_describe(rank),
                            !rank->has_greeted  ? "has not called MPI_Init"
                            : world->cards      ? "is in MPI_Init"
                            : rank->whereabouts ? rank->whereabouts
                                                : "does not answer");
    if (shown > MOST_WHEREABOUTS)
        console_say("and %u more ranks", shown - MOST_WHEREABOUTS);
    end_ranks(TERMINATION_JOB_TIMEOUT, STATUS_TIMEOUT);
}

static void on_time_limit(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    bool is_over = job.world_count && !job.live && !job_is_dumping_core();
    cut_core_dumps();
    if (job.is_cut_short || is_over)
        return;
    cut_short(STATUS_TIMEOUT,
              text_format("the job's time limit of %g s has passed", to_seconds(settings.timeout)));
    job_tell_hosts((struct wire_message){WIRE_TELL, 0, every_rank_of(0), {.type = LINK_WHICH_CALL}}, NULL, 0);
    timer_arm(&next_step, job.world_count ? show_whereabouts : on_last_chance, INQUIRY_SECONDS);
}

/* The ranks' own handlers get the grace, unless the user insists. */
static void on_ending_signal(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    bool insists = job.is_cut_short;
    cut_short(STATUS_SIGNAL_BASE + watcher->signum,
              text_format("the job was ended by signal %d (%s) to mpiexec", watcher->signum,
                          strsignal(watcher->signum)));
    if (insists)
        cut_core_dumps();
    if (!job.world_count || (insists && !job.live)) {
        stop_waiting();
    } else if (insists) {
        kill_ranks(EV_DEFAULT, &next_step, 0);
    } else {
        signal_ranks(watcher->signum);
        signal_ranks(SIGCONT);
        timer_arm(&next_step, kill_ranks, to_seconds(settings.grace));
    }
}

static void on_user_signal(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    signal_ranks(watcher->signum);
}

static void on_suspend(UNUSED struct ev_loop *loop, UNUSED ev_signal *watcher, UNUSED int events)
{
    signal_ranks(SIGSTOP);
    for (uint32_t i = 0; i < job.list.count; i++)
        wire_flush(&job.hosts[i].wire, 100);
    raise(SIGSTOP);
    ev_now_update(EV_DEFAULT);
    signal_ranks(SIGCONT);
}

void interrupts_start(void (*give_up)(void))
{
    static const struct {
        int signal;
        void (*handle)(struct ev_loop *, ev_signal *, int);
    } table[] = {{SIGINT, on_ending_signal}, {SIGTERM, on_ending_signal}, {SIGQUIT, on_ending_signal},
                 {SIGHUP, on_ending_signal}, {SIGUSR1, on_user_signal},   {SIGUSR2, on_user_signal},
                 {SIGTSTP, on_suspend}};
    static ev_signal watchers[array_length(table)];
    stop_waiting = give_up;
    for (size_t i = 0; i < array_length(table); i++) {
        struct sigaction inherited;
        sigaction(table[i].signal, NULL, &inherited);
        if (table[i].signal == SIGHUP && inherited.sa_handler == SIG_IGN)
            continue; /* nohup */
        ev_signal_init(&watchers[i], table[i].handle, table[i].signal);
        ev_signal_start(EV_DEFAULT, &watchers[i]);
    }
    signal(SIGTTIN, SIG_IGN);
    if (settings.timeout != NEVER)
        timer_arm(&limit, on_time_limit, to_seconds(settings.timeout));
}
