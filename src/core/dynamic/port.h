/* What spawning needs of ports. Call with the global lock held. */
#pragma once

#include "core/dynamic/leader_exchange.h"

/* Waits for a client. `hopeless`, if given, returns an explained error once none can come. */
struct meeting port_await_client(const char *name, const struct group *group, int (*hopeless)(void *),
                                 void *state);
/* Connects, and gives up if nobody has accepted after `patience`, which may be NEVER. */
int port_call(const char *name, int64_t longest, int root, struct comm *comm, struct comm **result);
void port_screen_greetings(void);
