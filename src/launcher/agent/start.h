/* Starts this host's ranks of a world. */
#pragma once

#include "launcher/common/bytes.h"

#include <stdint.h>

/* The payload is that of WIRE_LAUNCH. A rank that cannot be started is reported as EXIT_UNSTARTED. */
void start_world(uint64_t id, const char *payload, size_t bytes, const struct strings *environment);
