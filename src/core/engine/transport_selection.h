/* Which transport leads to a process: the first of the engine's that reaches it. Call with the global lock
 * held. */
#pragma once

#include "core/engine/process.h"

/* NULL if there is none. */
struct transport *transport_select(const struct engine *engine, const struct contact *contact);
/* A new channel, or NULL while it is not known how to reach the process. */
struct channel *transport_connect_to(struct process *process, void *owner);
