#include "launcher/policy/added_hosts.h"

#include "launcher/common/text.h"
#include "launcher/policy/restart.h"

/* The caller clears the list, also after a problem. */
static char *list_named_hosts(const struct launch_plan *plan, struct host_list *named)
{
    char *problem = NULL;
    for (size_t i = 0; i < plan->count && !problem; i++)
        if (plan->applications[i].hosts)
            problem = host_list_add_names(named, plan->applications[i].hosts);
    return problem;
}

static char *add_host(struct job *job, const struct host_entry *named)
{
    struct host_list *hosts = job->setup.hosts;
    if (job->added_host_count == ADDED_HOST_LIMIT)
        return text_format("host %s cannot be added, since a job can add at most %d", named->name,
                           ADDED_HOST_LIMIT);
    char *problem = host_list_add_names(hosts, named->name);
    if (problem)
        return problem;
    job->added_host_count++;
    uint32_t index = job->host_count++;
    struct host *host = &job->hosts[index];
    *host = (struct host){.index = index,
                          .entry = &hosts->entries[index],
                          .state = HOST_STARTING,
                          .promised_slots = named->slots};
    host->entry->slots = 0; /* or another spawn might be placed there before it is ready */
    host->start_failure = job->setup.driver->add_host(job, host);
    if (host->start_failure)
        host->state = HOST_LOST;
    else
        job_set_timer(job, TIMER_LAUNCH, job->setup.launch_timeout);
    return NULL;
}

static void take_into_use_if_spare(struct host *host)
{
    if (host->state != HOST_READY || !host->entry->spare_slots)
        return;
    host->entry->slots = host->entry->spare_slots;
    host->entry->spare_slots = 0;
}

char *added_hosts_start(struct job *job, const struct launch_plan *plan)
{
    struct host_list named = {0};
    char *problem = list_named_hosts(plan, &named);
    for (unsigned i = 0; i < named.count && !problem; i++) {
        int index = host_list_find(job->setup.hosts, named.entries[i].name);
        if (index < 0)
            problem = add_host(job, &named.entries[i]);
        else
            take_into_use_if_spare(&job->hosts[index]);
    }
    host_list_clear(&named);
    return problem;
}

/* The first host that the plan names and that passes the test, or NULL. */
static const struct host *find_named(const struct job *job, const struct launch_plan *plan,
                                     bool (*test)(const struct host *host))
{
    struct host_list named = {0};
    free(list_named_hosts(plan, &named));
    const struct host *found = NULL;
    for (unsigned i = 0; i < named.count && !found; i++) {
        int index = host_list_find(job->setup.hosts, named.entries[i].name);
        if (index >= 0 && test(&job->hosts[index]))
            found = &job->hosts[index];
    }
    host_list_clear(&named);
    return found;
}

static bool is_starting(const struct host *host)
{
    return host->state < HOST_READY;
}

static bool has_failed_to_start(const struct host *host)
{
    return host->start_failure != NULL;
}

bool added_hosts_are_starting(const struct job *job, const struct launch_plan *plan)
{
    return find_named(job, plan, is_starting) != NULL;
}

char *added_hosts_find_failure(const struct job *job, const struct launch_plan *plan)
{
    const struct host *host = find_named(job, plan, has_failed_to_start);
    return host ? text_format("host %s %s", host->entry->name, host->start_failure) : NULL;
}

void added_hosts_on_ready(struct job *job, struct host *host)
{
    if (!host->promised_slots)
        return;
    host->entry->slots = host->promised_slots;
    host->promised_slots = 0;
    host->last_ack_time = job->now;
    restart_on_added_host(job, host);
}

void added_hosts_on_lost(struct host *host, const char *why)
{
    if (host->promised_slots)
        host->start_failure = memory_copy_string(why);
}
