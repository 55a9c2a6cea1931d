/* What the progress engine polls, as its ways of waiting (waiting.c, progress_thread.c) see it. Call with the
 * global lock held. */
#pragma once

#include "transport/channel.h"

#include <poll.h>
#include <stdatomic.h>

enum { MOST_TRANSPORTS = 2 };

struct sources {
    struct transport *transports[MOST_TRANSPORTS];
    int transport_count;
    bool oversubscribed;
    int alarm;              /* an eventfd that ends a sleep */
    _Atomic unsigned polls; /* by the application's threads */
    _Atomic int sleepers;   /* application threads that are asleep in a wait */
};
extern struct sources sources;

/* The quick part of a poll: frames and work items. */
bool sources_poll(void);
/* The part that needs the time: timers, and connections if they are due or `always`. */
bool sources_tend(int64_t now, bool always);

struct sleep_plan {
    struct pollfd descriptors[MOST_TRANSPORTS + 2]; /* with room for one of the sleeper's own */
    nfds_t count;
    int64_t longest; /* nanoseconds; 0 if there is work */
};
void sources_arm(struct sleep_plan *plan);
/* Call without the global lock. True if a descriptor ended the sleep. */
bool sources_sleep(struct sleep_plan *plan);
void sources_disarm(const struct sleep_plan *plan);

/* Starts the progress thread, unless it runs. Returns an explained error. */
int background_start(void);
