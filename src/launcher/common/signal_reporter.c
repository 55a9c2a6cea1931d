#include "launcher/common/signal_reporter.h"

#include "base/compiler.h"
#include "base/inherited_descriptors.h"
#include "base/job_signals.h"
#include "launcher/common/signal_watch.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* The line that answers a byte of input. */
enum { FLUSHED = 0 };

void signal_reporter_run(void)
{
    inherited_descriptors_close(STDERR_FILENO + 1);
    /* So that `pkill mpiexec` does not pass for a signal to every process. */
    prctl(PR_SET_NAME, SIGNAL_REPORTER_NAME);
    sigset_t watched = signal_watch_block();
    int signals = signalfd(-1, &watched, SFD_NONBLOCK);
    if (signals < 0)
        _exit(EXIT_FAILURE);
    for (;;) {
        struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
        poll(sources, array_length(sources), -1);
        for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;)
            dprintf(STDOUT_FILENO, "%u\n", info.ssi_signo);
        if (!sources[0].revents)
            continue;
        char request;
        if (read(STDIN_FILENO, &request, 1) != 1)
            _exit(EXIT_SUCCESS);
        dprintf(STDOUT_FILENO, "%d\n", FLUSHED);
    }
}

static void on_line(struct signal_reporter *reporter)
{
    int number = reporter->number;
    reporter->number = 0;
    if (job_signal_is_forwarded(number))
        reporter->on_signal(number);
    else if (number == FLUSHED && reporter->on_flushed)
        reporter->on_flushed();
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    struct signal_reporter *reporter = container_of(reader, struct signal_reporter, reader);
    char text[64];
    ssize_t count = recv(reader->fd, text, sizeof text, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        signal_reporter_close(reporter);
        if (reporter->on_flushed)
            reporter->on_flushed();
    }
    for (ssize_t i = 0; i < count; i++) {
        if (text[i] == '\n')
            on_line(reporter);
        else if (isdigit((unsigned char)text[i]) && reporter->number < NSIG)
            reporter->number = reporter->number * 10 + (text[i] - '0');
        else
            reporter->number = NSIG; /* it is someone else's line, such as one of a site's task prolog */
    }
}

void signal_reporter_watch(struct signal_reporter *reporter, int socket)
{
    io_watch(&reporter->reader, on_readable, socket, EV_READ);
}

bool signal_reporter_flush(struct signal_reporter *reporter)
{
    return ev_is_active(&reporter->reader) &&
           send(reporter->reader.fd, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

void signal_reporter_close(struct signal_reporter *reporter)
{
    if (ev_is_active(&reporter->reader))
        io_close(&reporter->reader);
}
