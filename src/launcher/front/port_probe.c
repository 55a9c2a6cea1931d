#include "launcher/front/port_probe.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum { MAX_SOCKETS = 16 };
/* A process that dies closes its sockets one after the other, so the first attempt may be too early. */
#define ATTEMPT_SECONDS 0.1

struct port_probe {
    uint32_t host;
    union socket_address address;
    const struct port_probe_handlers *handlers;
    ev_io connecting;
    ev_timer timer;
    struct port_probe *prev, *next;
};

static struct port_probe *due; /* those that wait for a socket, oldest first */
static unsigned socket_count;

static void make_due_attempts(void);

static void close_socket(struct port_probe *probe)
{
    io_close(&probe->connecting);
    socket_count--;
}

static void end_as_refused(struct port_probe *probe)
{
    ev_timer_stop(EV_DEFAULT, &probe->timer);
    probe->handlers->on_refused(probe->host);
    free(probe);
}

static void on_connect_over(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct port_probe *probe = container_of(watcher, struct port_probe, connecting);
    int error = 0;
    getsockopt(watcher->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    close_socket(probe);
    if (error == ECONNREFUSED)
        end_as_refused(probe);
    make_due_attempts();
}

static void on_due(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct port_probe *probe = container_of(timer, struct port_probe, timer);
    if (ev_is_active(&probe->connecting))
        close_socket(probe);
    DL_APPEND(due, probe);
    make_due_attempts();
}

static void attempt(struct port_probe *probe)
{
    timer_arm(&probe->timer, on_due, ATTEMPT_SECONDS);
    const union socket_address *address = &probe->address;
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return;
    int error = connect(descriptor, &address->any, socket_address_length(address)) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
        socket_count++;
        io_watch(&probe->connecting, on_connect_over, descriptor, EV_WRITE);
        return;
    }
    close(descriptor);
    if (error == ECONNREFUSED)
        end_as_refused(probe);
}

static void make_due_attempts(void)
{
    while (due && socket_count < MAX_SOCKETS) {
        struct port_probe *probe = due;
        DL_DELETE(due, probe);
        if (probe->handlers->is_wanted(probe->host))
            attempt(probe);
        else
            free(probe);
    }
}

void port_probe_start(uint32_t host, const union socket_address *address,
                      const struct port_probe_handlers *handlers)
{
    struct port_probe *probe = memory_allocate(sizeof *probe);
    *probe = (struct port_probe){.host = host, .address = *address, .handlers = handlers};
    timer_arm(&probe->timer, on_due, 0);
}
