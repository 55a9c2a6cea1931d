#include "launcher/common/signal_watch.h"

#include "base/compiler.h"
#include "base/job_signals.h"
#include "launcher/common/libev_helpers.h"

static void (*signal_handler)(int signal);

static bool is_watched(int signal)
{
    struct sigaction inherited;
    bool is_under_nohup =
        signal == SIGHUP && sigaction(signal, NULL, &inherited) == 0 && inherited.sa_handler == SIG_IGN;
    return job_signal_is_forwarded(signal) && !is_under_nohup;
}

sigset_t signal_watch_block(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (int signal = 1; signal < NSIG; signal++)
        if (is_watched(signal))
            sigaddset(&signals, signal);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static void on_signal_event(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    signal_handler(watcher->signum);
}

void signal_watch_start(void (*on_signal)(int signal))
{
    static ev_signal watchers[NSIG];
    signal_handler = on_signal;
    for (int signal = 1; signal < NSIG; signal++) {
        if (!is_watched(signal))
            continue;
        ev_signal_init(&watchers[signal], on_signal_event, signal);
        ev_signal_start(EV_DEFAULT, &watchers[signal]);
    }
}
