#include "launcher/options/host_options.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/options/restart_options.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned virtual_host_count;
static bool has_host_file, spreads;

void host_option_names(struct option_use *use)
{
    char *earlier = use->application->hosts;
    use->application->hosts = text_format("%s,%s", earlier ? earlier : "", use->value);
    free(earlier);
}

void host_option_file(struct option_use *use)
{
    option_fail_if(host_list_add_file(&use->options->hosts, use->value));
    has_host_file = true;
}

void host_option_per_host(struct option_use *use)
{
    use->options->mapping.per_host = option_count(use, WORLD_SIZE_LIMIT);
}

void host_option_map_by(struct option_use *use)
{
    struct rank_mapping *mapping = &use->options->mapping;
    char *copy = memory_copy_string(use->value), *rest = copy;
    const char *unit = strsep(&rest, ":");
    bool is_valid = true;
    if (strcasecmp(unit, "ppr") == 0 && rest)
        is_valid = text_to_count(strsep(&rest, ":"), WORLD_SIZE_LIMIT, &mapping->per_host) && rest &&
                   strncasecmp(rest, "node", 4) == 0;
    else if (strcasecmp(unit, "node") == 0)
        mapping->per_host = spreads = true;
    else if (strcasecmp(unit, "slot") == 0 || strcasecmp(unit, "core") == 0)
        mapping->per_host = 0;
    else
        is_valid = !unit[0] && rest;
    free(copy);
    if (!is_valid)
        option_bad_value(use, "node, slot or ppr:N:node");
}

void host_option_virtual_hosts(struct option_use *use)
{
    virtual_host_count = option_count(use, VIRTUAL_HOST_LIMIT);
    option_set_setting("launcher", "fork", use->name);
}

static void add_this_machine(struct host_list *hosts)
{
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    host_list_add_this_machine(hosts, is_known ? (unsigned)CPU_COUNT(&allowed) : 1);
}

static void choose_hosts(struct command_line *options)
{
    struct launch_plan *plan = &options->plan;
    unsigned spares = options->spare_host_count;
    unsigned in_use = virtual_host_count > spares ? virtual_host_count - spares : 1;
    unsigned per_host = (unsigned)((launch_plan_size(plan) + in_use - 1) / in_use);
    for (unsigned i = 0; i < virtual_host_count; i++) {
        char entry[40];
        snprintf(entry, sizeof entry, "host%u:%u", i, per_host ? per_host : 1);
        option_fail_if(host_list_add_names(&options->hosts, entry));
    }
    for (size_t i = 0; i < plan->count && !has_host_file && !virtual_host_count; i++)
        if (plan->applications[i].hosts)
            option_fail_if(host_list_add_names(&options->hosts, plan->applications[i].hosts));
    if (!options->hosts.count && getenv("SLURM_JOB_NODELIST") && strcmp(settings.launcher, "fork") != 0)
        option_fail_if(host_list_add_slurm_allocation(&options->hosts));
    if (!options->hosts.count)
        add_this_machine(&options->hosts);
}

static unsigned count_all_slots(const struct command_line *options, unsigned per_host)
{
    const struct host_list *hosts = &options->hosts;
    uint64_t slots = per_host ? (uint64_t)per_host * (hosts->count - options->spare_host_count)
                              : host_list_count_slots(hosts);
    if (slots > WORLD_SIZE_LIMIT)
        startup_error(STATUS_USAGE, "a job has at most %d ranks, and the hosts have more slots; use -n",
                      WORLD_SIZE_LIMIT);
    return (unsigned)slots;
}

void host_options_finish(struct command_line *options)
{
    choose_hosts(options);
    restart_options_hold_back_spares(options);
    unsigned per_host = spreads ? 0 : options->mapping.per_host;
    for (size_t i = 0; i < options->plan.count; i++) {
        struct app_context *application = &options->plan.applications[i];
        if (!application->count)
            application->count = options->plan.count > 1 ? 1 : count_all_slots(options, per_host);
    }
    if (launch_plan_size(&options->plan) > WORLD_SIZE_LIMIT)
        startup_error(STATUS_USAGE, "a job has at most %d ranks", WORLD_SIZE_LIMIT);
}
