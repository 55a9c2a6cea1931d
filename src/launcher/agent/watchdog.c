#include "launcher/agent/watchdog.h"

#include "base/cleanup_journal.h"
#include "base/compiler.h"
#include "base/inherited_descriptors.h"
#include "base/settings.h"
#include "launcher/common/agent_protocol.h"
#include "launcher/common/descendants.h"
#include "launcher/common/signal_reporter.h"
#include "launcher/common/signal_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WATCHDOG_NAME "exeunt-watchdog"
/* Keeps the timeout of poll within an int. */
#define MAX_SLEEP (60 * SECOND)
/* So that it notices when it has itself been stopped. */
#define MAX_SLEEP_IN_TREE (250 * MILLISECOND)

void watchdog_stop_host(void)
{
    descendants_spare_none();
    descendants_kill(KILL_TIMEOUT);
    journal_leave();
    journal_sweep(settings.journal_dir, NULL);
    _exit(EXIT_SUCCESS);
}

/* The kernel of mpiexec's host acknowledges keepalive probes also while mpiexec is stopped, so that costs no
 * lease. TCP_USER_TIMEOUT alone would not do, since it starts again when the agent sends data. */
static int64_t lease_left_on(int connection)
{
    struct tcp_info info;
    bool is_tcp = getsockopt(connection, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0;
    if (!is_tcp || settings.failure_timeout == NEVER)
        return NEVER;
    int64_t silence = MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * MILLISECOND;
    return agent_lease(settings.failure_timeout) - silence;
}

static int64_t lease_left(struct watchdog_lease lease, int64_t last_resumed)
{
    if (!lease.last_contact)
        return lease_left_on(lease.connection);
    if (settings.failure_timeout == NEVER)
        return NEVER;
    int64_t last_contact = atomic_load(lease.last_contact);
    return MAX(last_contact, last_resumed) + agent_lease(settings.failure_timeout) - clock_now();
}

/* A link of the tree must close when the agent closes it. The two get new numbers. */
static void close_all_but(int *one, int *other)
{
    enum { FIRST_OWN = STDERR_FILENO + 1 };
    int other_copy = fcntl(*other, F_DUPFD, FIRST_OWN + 2);
    *one = dup2(*one, FIRST_OWN);
    *other = dup2(other_copy, FIRST_OWN + 1);
    inherited_descriptors_close(FIRST_OWN + 2);
}

static void relay_signals(int signals, int to_agent)
{
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
        char line[16];
        int length = snprintf(line, sizeof line, "%u\n", info.ssi_signo);
        if ((int)info.ssi_signo == WATCHDOG_STOP_SIGNAL)
            watchdog_stop_host();
        if (info.ssi_signo != SIGCHLD)
            send(to_agent, line, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

static _Noreturn void watch(pid_t agent, struct watchdog_lease lease, int signals, int to_agent)
{
    /* So that it outlives a `pkill mpiexec`. */
    prctl(PR_SET_NAME, WATCHDOG_NAME);
    if (lease.last_contact)
        close_all_but(&signals, &to_agent);
    struct pollfd sources[] = {{.fd = lease.connection, .events = POLLRDHUP},
                               {.fd = signals, .events = POLLIN}};
    int64_t longest_sleep = lease.last_contact ? MAX_SLEEP_IN_TREE : MAX_SLEEP;
    int64_t last_resumed = 0;
    for (int64_t wake_time = NEVER;;) {
        /* It has been stopped with the whole job, and the agent could renew no lease meanwhile. */
        if (clock_now() - AGENT_LEASE_MARGIN > wake_time)
            last_resumed = clock_now();
        int64_t left = lease_left(lease, last_resumed);
        if (left <= 0 || sources[0].revents || waitpid(agent, NULL, WNOHANG) != 0)
            watchdog_stop_host();
        int64_t sleep = MIN(left, longest_sleep);
        wake_time = clock_now() + sleep;
        poll(sources, array_length(sources), (int)(sleep / MILLISECOND) + 1);
        relay_signals(signals, to_agent);
    }
}

static void on_watchdog_gone(void)
{
    watchdog_stop_host();
}

static void become_agent(int from_watchdog, void (*on_signal)(int signal))
{
    static struct signal_reporter watchdog;
    /* An agent that is stopped could not take over from a watchdog that has been killed. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    descendants_adopt();
    ev_loop_fork(EV_DEFAULT);
    watchdog = (struct signal_reporter){.on_signal = on_signal, .on_flushed = on_watchdog_gone};
    signal_reporter_watch(&watchdog, from_watchdog);
}

int watchdog_start(struct watchdog_lease lease, void (*on_signal)(int signal))
{
    sigset_t watched = signal_watch_block();
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, WATCHDOG_STOP_SIGNAL);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    int ends[2];
    int signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    pid_t agent = fork();
    if (agent < 0)
        return errno;
    if (agent > 0) {
        close(ends[1]);
        watch(agent, lease, signals, ends[0]);
    }
    close(signals);
    close(ends[0]);
    become_agent(ends[1], on_signal);
    return 0;
}
