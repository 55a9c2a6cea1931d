#include "launcher/common/libev_helpers.h"

#include "base/clock.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/process_setup.h"

#include <errno.h>
#include <unistd.h>

/* An epoll set, a signalfd and an eventfd. libev would open the last two later, and cannot do without. */
enum { LOOP_DESCRIPTORS = 3 };

static void on_error_in_libev(const char *what)
{
    startup_error_errno(LIMIT_DESCRIPTOR, "%s", what);
}

void libev_start_loop(void)
{
    ev_set_syserr_cb(on_error_in_libev);
    /* The front end watches its standard streams, which may be files, and epoll refuses those. libev then
     * takes them to be always ready, which is right. */
    errno = process_check_descriptors(LOOP_DESCRIPTORS);
    if (errno || !ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_SIGNALFD))
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot make an event loop");
}

void timer_arm(ev_timer *timer, void (*fired)(struct ev_loop *, ev_timer *, int), double seconds)
{
    ev_timer_stop(EV_DEFAULT, timer);
    ev_now_update(EV_DEFAULT);
    ev_timer_init(timer, fired, seconds, 0);
    ev_timer_start(EV_DEFAULT, timer);
}

void deadline_timer_set(struct deadline_timer *timer, void (*fired)(struct ev_loop *, ev_timer *, int),
                        int64_t deadline)
{
    if (deadline == NEVER)
        ev_timer_stop(EV_DEFAULT, &timer->timer);
    else if (deadline != timer->armed_for || !ev_is_active(&timer->timer))
        timer_arm(&timer->timer, fired, to_seconds(deadline - clock_now()));
    timer->armed_for = deadline;
}

void io_watch(ev_io *watcher, void (*ready)(struct ev_loop *, ev_io *, int), int descriptor, int events)
{
    ev_io_init(watcher, ready, descriptor, events);
    ev_io_start(EV_DEFAULT, watcher);
}

void io_close(ev_io *watcher)
{
    ev_io_stop(EV_DEFAULT, watcher);
    close(watcher->fd);
}
