/* Short forms of what is done with the default libev loop. Only the main thread may call these. */
#pragma once

#include <ev.h>
#include <stdint.h>

void libev_start_loop(void);
/* (Re)starts a timer that fires once. */
void timer_arm(ev_timer *timer, void (*fired)(struct ev_loop *, ev_timer *, int), double seconds);

/* For the deadline of a state machine. It starts zeroed. */
struct deadline_timer {
    ev_timer timer;
    int64_t armed_for;
};
/* Has it fire at this time of clock_now, or NEVER. It costs little if that has not changed. */
void deadline_timer_set(struct deadline_timer *timer, void (*fired)(struct ev_loop *, ev_timer *, int),
                        int64_t deadline);

void io_watch(ev_io *watcher, void (*ready)(struct ev_loop *, ev_io *, int), int descriptor, int events);
/* Stops watching the descriptor and closes it. */
void io_close(ev_io *watcher);

static inline double to_seconds(int64_t nanoseconds)
{
    return (double)nanoseconds * 1e-9;
}
