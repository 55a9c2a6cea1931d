/* The socket to which agents on other machines connect back, each with the token of its bootstrap. It is open
 * only while an agent is awaited, or the job has a tree of agents. Call from the front end's thread. */
#pragma once

#include "launcher/front/front_state.h"

struct agent_listener_handlers {
    /* The descriptor is the handler's from then on. */
    void (*on_connected)(struct agent_handle *agent, int descriptor, const struct message_stream_keys *keys);
    void (*on_lost)(const struct agent_handle *agent, const char *why);
};

/* Before the loop is started. Exits if it cannot. For this machine alone it takes loopback, or --interface.
 */
void agent_listener_open(bool is_for_other_machines);
/* Once the loop is there, also if the listener was not opened. */
void agent_listener_watch(struct agent_listener_handlers given);
/* For an agent that is started later. False, with errno set, if it cannot. */
bool agent_listener_reopen(void);

/* Numeric, in ADDRESS_TEXT_BYTES. It is that of loopback until the listener is opened. */
const char *agent_listener_address(void);
uint16_t agent_listener_port(void);

/* At the end of the job: from then on an agent's request is refused. */
void agent_listener_close(void);

void agent_listener_await(struct agent_handle *agent);
/* The agent need not be awaited. */
void agent_listener_stop_awaiting(struct agent_handle *agent);
