/* Sends the output of this host's ranks to the front end, no faster than that returns credit. While there is
 * none the pipes are not read. But those of a rank that exits must be emptied at once, so what goes beyond an
 * overdraft is held here, in order. Only the main thread may call these, and the bytes are copied. */
#pragma once

#include "launcher/agent/agent_state.h"

/* `on_change` is called whenever output_flow_has_credit has changed. */
void output_flow_start(void (*on_change)(void));
bool output_flow_has_credit(void);
void output_flow_add_credit(int bytes);
/* Sends the message after all earlier ones. Its bytes take credit. */
void output_flow_send(struct agent_message message, const char *bytes, size_t count);
/* Calls back as soon as nothing is held, which may be at once. */
void output_flow_drain(void (*drained)(void));
