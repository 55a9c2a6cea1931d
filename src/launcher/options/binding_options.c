#include "launcher/options/binding_options.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>

enum { BIND_COUNT_LIMIT = 1 << 16 };

void binding_option_report(struct option_use *use)
{
    use->options->mapping.binding.reports = true;
}

void binding_option_display(struct option_use *use)
{
    char *copy = memory_copy_string(use->value);
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, ",");
        if (strcasecmp(item, "map") != 0 && strcasecmp(item, "bind") != 0 &&
            strcasecmp(item, "bindings") != 0)
            option_bad_value(use, "map or bindings");
    }
    free(copy);
    binding_option_report(use);
}

static bool take_modifier(struct binding_policy *binding, const char *word)
{
    if (strcasecmp(word, "overload-allowed") == 0 || strcasecmp(word, "overload") == 0)
        binding->may_overload = true;
    else if (strcasecmp(word, "no-overload") == 0)
        binding->may_overload = false;
    else if (strcasecmp(word, "report") == 0)
        binding->reports = true;
    else /* Linux always supports it. */
        return strcasecmp(word, "if-supported") == 0 ||
               (binding->bind_to && text_to_count(word, BIND_COUNT_LIMIT, &binding->bind_count));
    return true;
}

static void read_setting(struct binding_policy *binding)
{
    char *copy = memory_copy_string(settings.bind_to), *rest = copy;
    const char *unit = strsep(&rest, ":");
    binding->bind_to = hardware_from_name(unit);
    bool is_valid = binding->bind_to || strcasecmp(unit, "none") == 0 || !unit[0];
    while (rest && is_valid)
        is_valid = take_modifier(binding, strsep(&rest, ":,"));
    free(copy);
    if (!is_valid)
        startup_error(
            STATUS_USAGE,
            "bad value '%.60s' for --bind-to or EXEUNT_BIND_TO: expected one of none, " HARDWARE_NAMES
            ", and then perhaps :N or :overload-allowed",
            settings.bind_to);
}

/* With a mapping, core:N is another way to write PE=N. */
static void take_count_as_cpus(struct binding_policy *binding)
{
    if (binding->bind_count == 1 || !binding_policy_maps(binding))
        return;
    enum hardware_resource cpu = binding->cpus_are_hwthreads ? HARDWARE_HWTHREAD : HARDWARE_CORE;
    if (binding->bind_to != cpu || (binding->cpus_per_rank && binding->cpus_per_rank != binding->bind_count))
        startup_error(STATUS_USAGE,
                      "--bind-to %s does not go with this mapping; give the CPUs of a rank as PE=N",
                      settings.bind_to);
    binding->cpus_per_rank = binding->bind_count;
}

static void imply_binding(struct binding_policy *binding)
{
    if (binding->cpus_per_rank) {
        binding->bind_to = binding->cpus_are_hwthreads ? HARDWARE_HWTHREAD : HARDWARE_CORE;
        return;
    }
    binding->bind_to = binding->map_to;
    binding->is_binding_optional = binding->map_to && !binding->ranks_per_resource && !binding->has_cpu_list;
}

static void check_with_rank_file(struct binding_policy *binding, bool is_given)
{
    if (is_given && !binding->bind_to)
        binding->has_rank_lists = false;
    else if (binding->bind_to > HARDWARE_CORE || binding->bind_count > 1)
        startup_error(STATUS_USAGE, "--bind-to %s does not go with a rank file that lists CPUs",
                      settings.bind_to);
}

void binding_options_finish(struct rank_mapping *mapping)
{
    struct binding_policy *binding = &mapping->binding;
    bool is_given = settings.bind_to[0] && settings.bind_to[0] != ':';
    binding->bind_count = 1;
    read_setting(binding);
    if (binding->bind_to == HARDWARE_HWTHREAD)
        binding->cpus_are_hwthreads = true;
    if (binding->has_rank_lists)
        check_with_rank_file(binding, is_given);
    take_count_as_cpus(binding);
    if (!is_given)
        imply_binding(binding);
    binding->follows_slurm =
        !is_given && !binding->cpus_per_rank && !binding->has_cpu_list && !binding->has_rank_lists;
}
