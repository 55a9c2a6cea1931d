/* An agent's place in the tree of agents: the I/O of its tree_node, and the starting of other agents. Only
 * the main thread may call these. */
#pragma once

#include "launcher/common/agent_protocol.h"

#include <stdatomic.h>

struct relay_handlers {
    /* As a message_stream_receiver. */
    void (*on_message)(const struct agent_message *message, const char *payload, size_t bytes);
    /* The job is over, or the front end is gone, out of reach or has given this host up. Nothing follows. */
    void (*on_ended)(void);
};

/* Takes the connection that agent_command_connect has made. The loop must be there. Exits if it cannot. */
void relay_start(const struct agent_bootstrap *given, int connection, struct relay_handlers given_handlers);
/* To the front end. It never blocks. */
void relay_send(struct agent_message message, const void *payload, size_t bytes);

/* The numeric address by which this host reaches the front end, in ADDRESS_TEXT_BYTES. */
const char *relay_own_address(void);
/* When the front end's host is last known to have been within reach. A fork sees it change. */
const _Atomic int64_t *relay_last_contact(void);
