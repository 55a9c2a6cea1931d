#include "launcher/front/signal_handlers.h"

#include "launcher/common/signal_watch.h"
#include "launcher/front/front_state.h"
#include "launcher/front/stdio_control.h"
#include "launcher/policy/policy.h"

#include <signal.h>

static void signal_ranks(int signal)
{
    front_send_to_all_agents(
        (struct agent_message){.type = AGENT_SIGNAL, .number = signal, .rank = every_rank_of(EVERY_WORLD)});
}

static void on_signal(int signal)
{
    policy_on_signal(&front.job, signal, clock_now());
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
    static ev_signal suspend_watcher;
    signal_watch_start(on_signal);
    ev_signal_init(&suspend_watcher, on_suspend, SIGTSTP);
    ev_signal_start(EV_DEFAULT, &suspend_watcher);
    stdio_control_follow_window();
    signal(SIGTTIN, SIG_IGN);
}
