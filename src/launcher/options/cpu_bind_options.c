#include "launcher/options/cpu_bind_options.h"

#include "base/memory.h"
#include "base/settings.h"
#include "launcher/common/cpu_list.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>

#define KINDS "none, depth, list:CPUS:CPUS..., thread, core, numa or socket"
enum { DEPTH_LIMIT = 1 << 16 };

static unsigned depth;
static bool binds_by_depth;

static void take_lists(const struct option_use *use, const char *lists)
{
    char *copy = memory_copy_string(lists);
    for (char *rest = copy; rest;) {
        const char *list = strsep(&rest, ":");
        if (!cpu_list_is_valid(list) || strchr(list, ';'))
            option_bad_value(use, KINDS);
        string_list_add(&use->options->mapping.local_cpu_lists, list);
    }
    free(copy);
}

void cpu_bind_option_kind(struct option_use *use)
{
    const char *kind = use->value;
    if (text_after(kind, "verbose,")) {
        kind = text_after(kind, "verbose,");
        use->options->mapping.binding.reports = true;
    }
    if (strcmp(kind, "depth") == 0)
        binds_by_depth = true;
    else if (text_after(kind, "list:"))
        take_lists(use, text_after(kind, "list:"));
    else if (strcmp(kind, "none") == 0 || hardware_from_name(kind))
        option_set_setting("bind-to", kind, use->name);
    else
        option_bad_value(use, KINDS);
}

void cpu_bind_option_depth(struct option_use *use)
{
    depth = option_count(use, DEPTH_LIMIT);
}

void cpu_bind_options_finish(struct rank_mapping *mapping)
{
    struct binding_policy *binding = &mapping->binding;
    bool has_lists = mapping->local_cpu_lists.count > 0;
    if (depth && !binds_by_depth && (has_lists || settings.bind_to[0])) {
        option_warn("--depth has an effect only with --cpu-bind depth");
        depth = 0;
    }
    if (!depth && !binds_by_depth && !has_lists)
        return;
    if (binding_policy_maps(binding) || mapping->assignments || (has_lists && binds_by_depth))
        option_fail_if(
            "--depth and --cpu-bind choose each rank's processors, and go with no other mapping to them");
    binding->uses_kernel_numbers = true;
    binding->cpus_are_hwthreads = true;
    binding->has_rank_lists = has_lists;
    if (has_lists)
        return;
    mapping->cpu_list = "*";
    binding->has_cpu_list = true;
    binding->cpus_per_rank = depth ? depth : 1;
    binding->may_overload = true;
}
