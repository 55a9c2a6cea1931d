#include "launcher/front/signal_handlers.h"

#include "launcher/front/front_state.h"
#include "launcher/policy/policy.h"

#include <signal.h>

static void signal_ranks(int signal)
{
    front_send_to_all_agents(
        (struct agent_message){.type = AGENT_SIGNAL, .number = signal, .rank = every_rank_of(EVERY_WORLD)});
}

static void on_terminating_signal(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    policy_on_signal(&front.job, watcher->signum, clock_now());
}

static void on_user_signal(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    signal_ranks(watcher->signum);
}

static void on_suspend(UNUSED struct ev_loop *loop, UNUSED ev_signal *watcher, UNUSED int events)
{
    signal_ranks(SIGSTOP);
    front_flush_to_agents();
    raise(SIGSTOP);
    ev_now_update(EV_DEFAULT);
    signal_ranks(SIGCONT);
}

void signal_handlers_install(void)
{
    static const struct {
        int signal;
        void (*handle)(struct ev_loop *, ev_signal *, int);
    } table[] = {{SIGINT, on_terminating_signal},
                 {SIGTERM, on_terminating_signal},
                 {SIGQUIT, on_terminating_signal},
                 {SIGHUP, on_terminating_signal},
                 {SIGUSR1, on_user_signal},
                 {SIGUSR2, on_user_signal},
                 {SIGTSTP, on_suspend}};
    static ev_signal watchers[array_length(table)];
    for (size_t i = 0; i < array_length(table); i++) {
        struct sigaction inherited;
        sigaction(table[i].signal, NULL, &inherited);
        if (table[i].signal == SIGHUP && inherited.sa_handler == SIG_IGN)
            continue; /* nohup */
        ev_signal_init(&watchers[i], table[i].handle, table[i].signal);
        ev_signal_start(EV_DEFAULT, &watchers[i]);
    }
    signal(SIGTTIN, SIG_IGN);
}
