#include "launcher/policy/spare_hosts.h"

static struct host *take_spare(struct job *job)
{
    for (struct host *host = job->hosts; host < job->hosts + job->host_count; host++) {
        if (host->state != HOST_READY || !host->entry->spare_slots)
            continue;
        host->entry->slots = host->entry->spare_slots;
        host->entry->spare_slots = 0;
        return host;
    }
    return NULL;
}

static bool is_less_full(const struct host_entry *left, const struct host_entry *right)
{
    return (uint64_t)left->used * right->slots < (uint64_t)right->used * left->slots;
}

static struct host *find_least_full(struct job *job)
{
    struct host *least = NULL;
    for (struct host *host = job->hosts; host < job->hosts + job->host_count; host++)
        if (host->state == HOST_READY && host->entry->slots &&
            (!least || is_less_full(host->entry, least->entry)))
            least = host;
    return least;
}

static struct host *choose_host(struct job *job, struct host *host)
{
    while (host->state == HOST_LOST) {
        if (!host->successor)
            host->successor = take_spare(job);
        if (!host->successor)
            break;
        host = host->successor;
    }
    if (host->state != HOST_LOST)
        return host;
    struct host *least_full = find_least_full(job);
    if (least_full && !host->are_ranks_shared)
        job_print(job,
                  "warning: there is no spare for host %s, so its ranks are shared among the other hosts",
                  host->entry->name);
    host->are_ranks_shared = true;
    return least_full;
}

struct host *spare_hosts_place_rank(struct job *job, struct host *former)
{
    struct host *host = choose_host(job, former);
    if (host)
        host->entry->used++;
    return host;
}
