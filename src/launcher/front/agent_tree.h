/* The front end as the root of the tree of agents: the I/O of its tree_root. Only the main thread may call
 * these. */
#pragma once

#include "launcher/front/front_state.h"

struct agent_tree_handlers {
    void (*on_joined)(struct agent_handle *agent); /* for the first time */
    agent_receiver *on_message;
    void (*on_lost)(const struct agent_handle *agent, const char *why);
};

/* Before any of the rest. */
void agent_tree_create(uint32_t host_limit);
/* Once the loop is there. */
void agent_tree_watch(struct agent_tree_handlers given);

/* From now on it knows the agent by its present bootstrap, and by no earlier one. */
void agent_tree_expect(struct agent_handle *agent);
/* Whether the agent has shown its bootstrap. */
bool agent_tree_has_heard_of(const struct agent_handle *agent);
/* As on_token of a token_listener. */
bool agent_tree_on_hello(int descriptor, const uint8_t *token);

void agent_tree_send(const struct agent_handle *agent, struct agent_message message, const void *payload,
                     size_t bytes);
void agent_tree_broadcast(struct agent_message message, const void *payload, size_t bytes);
/* As message_stream_flush, for each link. */
void agent_tree_flush(int milliseconds);
void agent_tree_remove(const struct agent_handle *agent);
/* The agent that relays for this one, or NULL. */
const struct agent_handle *agent_tree_relay_of(const struct agent_handle *agent);
/* After the loop: has every agent exit, and waits for that until the deadline. */
void agent_tree_end(int64_t deadline);
