#include "launcher/front/front_state.h"

#include "launcher/front/agent_tree.h"

enum { FLUSH_TIMEOUT_MILLISECONDS = 100 };

struct front_state front;

void front_send(struct agent_handle *agent, struct agent_message message, const void *payload, size_t bytes)
{
    if (agent->host->is_in_tree)
        agent_tree_send(agent, message, payload, bytes);
    else
        message_stream_send(&agent->stream, message, payload, bytes);
}

void front_broadcast(struct agent_message message, const void *payload, size_t bytes)
{
    for (struct agent_handle *agent = front.first_with_stream; agent; agent = agent->next_with_stream)
        message_stream_send(&agent->stream, message, payload, bytes);
    if (front.has_tree)
        agent_tree_broadcast(message, payload, bytes);
}

void front_send_to_all_agents(struct agent_message message)
{
    front_broadcast(message, NULL, 0);
}

void front_flush_to_agents(void)
{
    for (struct agent_handle *agent = front.first_with_stream; agent; agent = agent->next_with_stream)
        message_stream_flush(&agent->stream, FLUSH_TIMEOUT_MILLISECONDS);
    if (front.has_tree)
        agent_tree_flush(FLUSH_TIMEOUT_MILLISECONDS);
}
