/* The agent's end of base/agent_link.h. */
#pragma once

#include "launcher/agent/state.h"

/* `heard` is told of each message, the greeting included, before the front end is. `denied` is told when
 * the system lets it accept no connection, and says whether it has freed some descriptors. Returns 0 or an
 * errno value. */
int links_listen(void (*heard)(struct child *child, const struct link_message *message),
                 bool (*denied)(int error));
/* The assignment of LINK_VARIABLE for this child. The caller frees it. */
char *links_variable(const struct child *child);
/* Never blocks. Does nothing if the child has no link. */
void links_tell(struct child *child, struct link_message message, const void *payload, size_t bytes);
/* Reads what every rank has sent so far. */
void links_drain(void);
void links_close(struct child *child);
