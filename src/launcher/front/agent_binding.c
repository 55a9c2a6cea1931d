#include "launcher/front/agent_binding.h"

#include <string.h>

static void append_list(struct byte_buffer *payload, const char *list)
{
    byte_buffer_append(payload, list, strlen(list) + 1);
}

/* The lists that the rank file has for one host. All are sorted by host at the first call. */
static const struct byte_buffer *lists_of_host(const struct rank_mapping *mapping, uint32_t host)
{
    static struct byte_buffer *by_host;
    if (!by_host) {
        by_host = memory_zeroed(front.agent_count + ADDED_HOST_LIMIT, sizeof *by_host);
        for (uint64_t rank = 0, size = launch_plan_size(front.job.setup.plan); rank < size; rank++)
            append_list(&by_host[mapping->assignments[rank].host], mapping->assignments[rank].cpus);
    }
    return &by_host[host];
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
    if (policy->has_rank_lists && mapping->assignments) {
        const struct byte_buffer *lists = lists_of_host(mapping, agent->index);
        byte_buffer_append(&payload, lists->data, lists->length);
    }
    front_send(agent, (struct agent_message){.type = AGENT_BINDING}, payload.data, payload.length);
    byte_buffer_clear(&payload);
}
