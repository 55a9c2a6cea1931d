#include "launcher/front/agent_binding.h"

#include <string.h>

static void append_list(struct byte_buffer *payload, const char *list)
{
    byte_buffer_append(payload, list, strlen(list) + 1);
}

void agent_binding_send(struct agent_handle *agent)
{
    const struct rank_mapping *mapping = &front.job.setup.mapping;
    const struct binding_policy *policy = &mapping->binding;
    if (!policy->map_to && !policy->bind_to && !policy->cpus_per_rank && !policy->has_cpu_list &&
        !policy->has_rank_lists && !policy->follows_slurm && !policy->reports)
        return;
    struct byte_buffer payload = {0};
    byte_buffer_append(&payload, policy, sizeof *policy);
    if (policy->has_cpu_list)
        append_list(&payload, mapping->cpu_list);
    for (size_t i = 0; i < mapping->local_cpu_lists.count; i++)
        append_list(&payload, mapping->local_cpu_lists.items[i]);
    bool has_rank_file = policy->has_rank_lists && mapping->assignments;
    for (uint64_t rank = 0; has_rank_file && rank < launch_plan_size(front.job.setup.plan); rank++)
        if (mapping->assignments[rank].host == agent->index)
            append_list(&payload, mapping->assignments[rank].cpus);
    message_stream_send(&agent->stream, (struct agent_message){.type = AGENT_BINDING}, payload.data,
                        payload.length);
    byte_buffer_clear(&payload);
}
