/* Starts this host's ranks of a world. */
#pragma once

#include "launcher/common/bytes.h"

#include <stdint.h>

/* The payload is that of WIRE_LAUNCH. A rank that cannot be started is reported as EXIT_UNSTARTED. */
void start_world(uint64_t id, const char *payload, size_t bytes, const struct strings *environment);
/* For links_listen: kills the newest rank that has not connected, and reports it as EXIT_UNSTARTED for this
 * error. False if there is none. */
bool start_give_up_unlinked(int error);
