/* What spawning needs of ports. Call from inside the gate. */
#pragma once

#include "core/dynamic/meeting.h"

/* Waits for a client. `hopeless`, if given, returns an explained error once none can come. */
struct meeting port_await_client(const char *name, const struct group *group, int (*hopeless)(void *),
                                 void *state);
void port_screen_greetings(void);
