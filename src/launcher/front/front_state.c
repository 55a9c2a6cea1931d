#include "launcher/front/front_state.h"

enum { FLUSH_TIMEOUT_MILLISECONDS = 100 };

struct front_state front;

void front_send_to_all_agents(struct agent_message message)
{
    for (uint32_t i = 0; i < front.agent_count; i++)
        message_stream_send(&front.agents[i].stream, message, NULL, 0);
}

void front_flush_to_agents(void)
{
    for (uint32_t i = 0; i < front.agent_count; i++)
        message_stream_flush(&front.agents[i].stream, FLUSH_TIMEOUT_MILLISECONDS);
}
