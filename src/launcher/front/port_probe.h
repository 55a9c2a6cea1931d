/* Finds out whether a process that listens on a TCP port has died. Only the main thread may call this. */
#pragma once

#include "base/socket_address.h"

#include <stdint.h>

struct port_probe_handlers {
    bool (*is_wanted)(uint32_t host);
    void (*on_refused)(uint32_t host);
};

/* Connects again and again, until that is refused or the answer is no longer wanted. Probes take turns at a
 * few descriptors. */
void port_probe_start(uint32_t host, const union socket_address *address,
                      const struct port_probe_handlers *handlers);
