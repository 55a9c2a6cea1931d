#include "launcher/agent/agent_state.h"

#include "launcher/relay/relay.h"

struct agent agent;

void agent_send(struct agent_message message, const void *payload, size_t bytes)
{
    if (agent.has_finished)
        return;
    if (agent.is_in_tree)
        relay_send(message, payload, bytes);
    else
        message_stream_send(&agent.front_end, message, payload, bytes);
}
