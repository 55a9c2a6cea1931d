#include "launcher/front/port_probe.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_PROBES = 16 };
/* A process that dies closes its sockets one after the other, so the first attempt may be too early. */
#define ATTEMPT_SECONDS 0.1

struct port_probe {
    uint32_t host;
    union socket_address address;
    const struct port_probe_handlers *handlers;
    ev_io connecting;
    ev_timer timer;
};

static unsigned probe_count;

static void end_probe(struct port_probe *probe, bool is_refused)
{
    ev_timer_stop(EV_DEFAULT, &probe->timer);
    probe_count--;
    if (is_refused)
        probe->handlers->on_refused(probe->host);
    free(probe);
}

static void on_connect_over(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    int error = 0;
    getsockopt(watcher->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    io_close(watcher);
    if (error == ECONNREFUSED)
        end_probe(container_of(watcher, struct port_probe, connecting), true);
}

static void attempt(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct port_probe *probe = container_of(timer, struct port_probe, timer);
    if (ev_is_active(&probe->connecting))
        io_close(&probe->connecting);
    if (!probe->handlers->is_wanted(probe->host)) {
        end_probe(probe, false);
        return;
    }
    timer_arm(timer, attempt, ATTEMPT_SECONDS);
    const union socket_address *address = &probe->address;
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return;
    int error = connect(descriptor, &address->any, socket_address_length(address)) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
        io_watch(&probe->connecting, on_connect_over, descriptor, EV_WRITE);
        return;
    }
    close(descriptor);
    if (error == ECONNREFUSED)
        end_probe(probe, true);
}

void port_probe_start(uint32_t host, const union socket_address *address,
                      const struct port_probe_handlers *handlers)
{
    if (probe_count == MAX_PROBES)
        return;
    probe_count++;
    struct port_probe *probe = memory_allocate(sizeof *probe);
    *probe = (struct port_probe){.host = host, .address = *address, .handlers = handlers};
    timer_arm(&probe->timer, attempt, 0);
}
