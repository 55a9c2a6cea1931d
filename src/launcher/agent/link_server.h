/* The agent's end of base/agent_link.h. */
#pragma once

#include "launcher/agent/agent_state.h"

/* `on_message` is told of each message, LINK_HELLO included, before the front end is. `on_denial` is told
 * when the system lets it accept no connection, and says whether it has freed some descriptors.
 * `on_other_version` is told of a rank whose library has another LINK_VERSION. Returns 0 or an errno value.
 */
int link_server_listen(void (*on_message)(struct local_rank *child, const struct link_message *message),
                       bool (*on_denial)(int error),
                       void (*on_other_version)(struct local_rank *child, pid_t pid));
/* The assignment of LINK_VARIABLE for this child. The caller frees it. */
char *link_server_variable(const struct local_rank *child);
/* Never blocks. Does nothing if the child has no link. */
void link_server_send(struct local_rank *child, struct link_message message, const void *payload,
                      size_t bytes);
/* The same with a descriptor, which stays the caller's. The message goes without it if it cannot be passed.
 */
void link_server_send_descriptor(struct local_rank *child, struct link_message message, const void *payload,
                                 size_t bytes, int descriptor);
/* Read what one rank, or every rank, has sent so far. */
void link_server_read(struct local_rank *child);
void link_server_drain(void);
void link_server_close(struct local_rank *child);
