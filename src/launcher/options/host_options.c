#include "launcher/options/host_options.h"

#include "base/memory.h"
#include "base/processor_count.h"
#include "base/settings.h"
#include "base/slurm_config.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/options/binding_options.h"
#include "launcher/options/cpu_bind_options.h"
#include "launcher/options/mapping_options.h"
#include "launcher/options/rank_file.h"
#include "launcher/options/restart_options.h"
#include "launcher/scheduler/allocation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned virtual_host_count;
static bool has_host_file, has_allocation;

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

void host_option_virtual_hosts(struct option_use *use)
{
    virtual_host_count = option_count(use, VIRTUAL_HOST_LIMIT);
    option_set_setting("launcher", "fork", use->name);
}

static void add_this_machine(struct host_list *hosts, const struct launch_plan *plan)
{
    /* The slots give MPI_UNIVERSE_SIZE, which in a deterministic run must not depend on the machine. */
    uint64_t slots = settings.deterministic ? launch_plan_size(plan) : processor_count_allowed();
    host_list_add_this_machine(hosts, slots && slots <= WORLD_SIZE_LIMIT ? (unsigned)slots : 1);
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
    for (size_t i = 0; i < plan->count && has_host_file; i++)
        if (plan->applications[i].hosts && strchr(plan->applications[i].hosts, ':'))
            option_warn("the slots in -host have no effect beside a host file, from which it only selects");
    if (!options->hosts.count && strcmp(settings.launcher, "fork") != 0) {
        option_fail_if(allocation_add_hosts(&options->hosts));
        has_allocation = options->hosts.count > 0;
    }
    if (!options->hosts.count)
        rank_file_add_hosts(&options->hosts);
    if (!options->hosts.count)
        add_this_machine(&options->hosts, plan);
}

static void leave_out_own_host(struct host_list *hosts)
{
    for (struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++)
        if (host_is_this_machine(host->name))
            host->slots = 0;
    if (!host_list_count_slots(hosts))
        option_fail_if("NOLOCAL leaves no host for the ranks");
}

/* Where it depends on the hosts' topologies, this count stands in until their agents have reported them. */
static unsigned count_ranks_of_hosts(struct command_line *options)
{
    struct rank_mapping *mapping = &options->mapping;
    mapping->counts_ranks = binding_policy_maps(&mapping->binding);
    if (mapping->counts_ranks && settings.inject[0])
        option_fail_if("with this mapping, --inject needs -n");
    uint64_t count = placement_count_ranks(&options->hosts, mapping);
    if (count > WORLD_SIZE_LIMIT)
        startup_error(STATUS_USAGE, "a job has at most %d ranks, and the hosts have more slots; use -n",
                      WORLD_SIZE_LIMIT);
    return (unsigned)count;
}

static void count_ranks(struct command_line *options)
{
    for (size_t i = 0; i < options->plan.count; i++) {
        struct app_context *application = &options->plan.applications[i];
        if (!application->count)
            application->count = options->plan.count > 1 ? 1 : count_ranks_of_hosts(options);
    }
    uint64_t size = launch_plan_size(&options->plan);
    if (size > WORLD_SIZE_LIMIT)
        startup_error(STATUS_USAGE, "a job has at most %d ranks", WORLD_SIZE_LIMIT);
    if (options->mapping.assignments && size > options->mapping.assignment_count)
        startup_error(STATUS_USAGE, "the rank file has no line for rank %u",
                      options->mapping.assignment_count);
}

/* With fewer ranks, other runs of mpiexec may share the allocation, and all would take its first CPUs. */
static bool has_a_rank_for_each_slurm_task(const struct command_line *options)
{
    return has_allocation && slurm_is_present() &&
           launch_plan_size(&options->plan) == host_list_count_slots(&options->hosts);
}

void host_options_finish(struct command_line *options)
{
    struct rank_mapping *mapping = &options->mapping;
    mapping_options_finish(options);
    choose_hosts(options);
    restart_options_hold_back_spares(options);
    if (mapping->avoids_own_host)
        leave_out_own_host(&options->hosts);
    rank_file_assign(&options->hosts, mapping);
    cpu_bind_options_finish(mapping);
    binding_options_finish(mapping);
    count_ranks(options);
    bool is_oversubscribed = mapping->oversubscription == OVERSUBSCRIBE_ALWAYS &&
                             launch_plan_size(&options->plan) > host_list_count_slots(&options->hosts);
    if (is_oversubscribed && mapping->binding.is_binding_optional)
        mapping->binding.bind_to = HARDWARE_NONE;
    if (!has_a_rank_for_each_slurm_task(options))
        mapping->binding.follows_slurm = false;
}
