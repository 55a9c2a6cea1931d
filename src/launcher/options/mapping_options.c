#include "launcher/options/mapping_options.h"

#include "base/memory.h"
#include "base/termination.h"
#include "launcher/common/cpu_list.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/options/rank_file.h"

#include <stdlib.h>
#include <string.h>

#define UNITS "slot, node, " HARDWARE_NAMES ", ppr:N:UNIT, seq, rankfile or pe-list=CPUS"
#define MODIFIERS                                                                                     \
    "the modifiers PE=N, SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS, CORECPUS, INHERIT, " \
    "NOINHERIT, ORDERED, PE-LIST=CPUS or FILE=PATH"
enum { CPUS_PER_RANK_LIMIT = 1 << 16 };

static enum { NO_FILE, RANK_FILE, SEQUENTIAL_FILE } file_kind;
static const char *file_path;
static bool is_ordered;
static enum hardware_resource ranked_resource;
static const char *per_host_option; /* -ppn as it was typed, or NULL */
static unsigned per_host_count;

/* The last value of an option that places the whole job. */
struct last_use {
    const char *value;
    size_t program;
};

/* Open MPI takes such an option for each program. */
static void warn_if_programs_differ(const struct option_use *use, struct last_use *last)
{
    size_t program = use->options->plan.count;
    if (last->value && last->program != program && strcmp(last->value, use->value) != 0)
        option_warn("%s applies to all programs, so '%s' replaces '%s'; a --rankfile can place them apart",
                    use->name, use->value, last->value);
    *last = (struct last_use){use->value, program};
}

/* What follows "NAME=" in any case, or NULL. */
static const char *value_of(const char *word, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static bool take_switch(struct rank_mapping *mapping, const char *word)
{
    if (strcasecmp(word, "span") == 0)
        mapping->spans = true;
    else if (strcasecmp(word, "oversubscribe") == 0)
        mapping->oversubscription = OVERSUBSCRIBE_ALWAYS;
    else if (strcasecmp(word, "nooversubscribe") == 0)
        mapping->oversubscription = OVERSUBSCRIBE_NEVER;
    else if (strcasecmp(word, "nolocal") == 0)
        mapping->avoids_own_host = true;
    else if (strcasecmp(word, "hwtcpus") == 0)
        mapping->binding.cpus_are_hwthreads = true;
    else if (strcasecmp(word, "corecpus") == 0)
        mapping->binding.cpus_are_hwthreads = false;
    else if (strcasecmp(word, "inherit") == 0)
        mapping->binding.binds_only_first_world = false;
    else if (strcasecmp(word, "noinherit") == 0)
        mapping->binding.binds_only_first_world = true;
    else if (strcasecmp(word, "ordered") == 0)
        is_ordered = true;
    else
        return !word[0];
    return true;
}

/* Open MPI 4 has commas between modifiers, and 5 colons. The values of these two may have commas. */
static void take_modifiers(const struct option_use *use, char *words)
{
    struct rank_mapping *mapping = &use->options->mapping;
    if (value_of(words, "file")) {
        file_path = value_of(words, "file");
        return;
    }
    if (value_of(words, "pe-list")) {
        mapping->cpu_list = value_of(words, "pe-list");
        if (!cpu_list_is_valid(mapping->cpu_list))
            option_bad_value(use, "a list of CPUs, such as 0-2,5");
        return;
    }
    while (words) {
        const char *word = strsep(&words, ","), *count = value_of(word, "pe");
        if (count && !text_to_count(count, CPUS_PER_RANK_LIMIT, &mapping->binding.cpus_per_rank))
            option_bad_value(use, text_format("from 1 to %d CPUs for a rank", CPUS_PER_RANK_LIMIT));
        if (!count && !take_switch(mapping, word))
            option_bad_value(use, MODIFIERS);
    }
}

static void take_processes_per_resource(const struct option_use *use, char **rest)
{
    struct rank_mapping *mapping = &use->options->mapping;
    unsigned count = 0;
    bool has_count = *rest && text_to_count(strsep(rest, ":"), WORLD_SIZE_LIMIT, &count);
    const char *unit = *rest ? strsep(rest, ":") : "";
    bool is_node = strcasecmp(unit, "node") == 0 || strcasecmp(unit, "nodes") == 0;
    if (!has_count || (!is_node && !hardware_from_name(unit)))
        option_bad_value(use, "ppr:N:UNIT, where UNIT is one of node, " HARDWARE_NAMES);
    mapping->per_host = is_node ? count : 0;
    mapping->binding.ranks_per_resource = is_node ? 0 : count;
    mapping->binding.map_to = hardware_from_name(unit);
}

static void take_unit(const struct option_use *use, const char *unit, char **rest)
{
    struct rank_mapping *mapping = &use->options->mapping;
    mapping->binding.map_to = hardware_from_name(unit);
    mapping->binding.ranks_per_resource = 0;
    if (strcasecmp(unit, "ppr") == 0) {
        take_processes_per_resource(use, rest);
    } else if (strcasecmp(unit, "node") == 0) {
        mapping->per_host = 1;
        mapping->spreads = true;
    } else if (strcasecmp(unit, "slot") == 0 || strcasecmp(unit, "core") == 0) {
        mapping->per_host = 0;
    } else if (strcasecmp(unit, "rankfile") == 0) {
        file_kind = RANK_FILE;
    } else if (strcasecmp(unit, "seq") == 0) {
        file_kind = SEQUENTIAL_FILE;
    } else if (!mapping->binding.map_to) {
        option_bad_value(use, UNITS);
    }
}

/* The text is kept, and parts of it are pointed to. */
static void map_by(const struct option_use *use, char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t\r\n", text[length - 1]); length--)
        text[length - 1] = '\0';
    if (text[0] != ':' && !value_of(text, "pe-list")) {
        const char *unit = strsep(&text, ":");
        take_unit(use, unit, &text);
    }
    while (text)
        take_modifiers(use, strsep(&text, ":"));
}

void mapping_option_map_by(struct option_use *use)
{
    static struct last_use last;
    if (use->value)
        warn_if_programs_differ(use, &last);
    map_by(use, memory_copy_string(use->detail ? use->detail : use->value));
}

void mapping_option_per_host(struct option_use *use)
{
    static struct last_use last;
    warn_if_programs_differ(use, &last);
    per_host_option = use->name;
    per_host_count = option_count(use, WORLD_SIZE_LIMIT);
    use->options->mapping.per_host = per_host_count;
}

void mapping_option_modifier(struct option_use *use)
{
    map_by(use, text_format("%s%s", use->detail, use->value));
}

void mapping_option_per_socket(struct option_use *use)
{
    map_by(use, text_format("ppr:%u:socket", option_count(use, WORLD_SIZE_LIMIT)));
}

void mapping_option_rank_file(struct option_use *use)
{
    file_kind = RANK_FILE;
    file_path = use->value;
}

/* Open MPI 4 names a resource instead of fill. */
void mapping_option_rank_by(struct option_use *use)
{
    static const char *const names[RANKING_COUNT] = {
        [RANK_BY_SLOT] = "slot", [RANK_BY_NODE] = "node", [RANK_BY_FILL] = "fill", [RANK_BY_SPAN] = "span"};
    char *name = memory_copy_string(use->value);
    name[strcspn(name, "\r\n")] = '\0';
    ranked_resource = hardware_from_name(name);
    enum ranking ranking = ranked_resource ? RANK_BY_RESOURCE : RANK_AS_MAPPED;
    if (ranked_resource == HARDWARE_CORE || ranked_resource == HARDWARE_HWTHREAD)
        ranking = RANK_BY_FILL;
    for (enum ranking named = 0; named < RANKING_COUNT; named++)
        if (names[named] && strcasecmp(name, names[named]) == 0)
            ranking = named;
    free(name);
    if (ranking == RANK_AS_MAPPED)
        option_bad_value(use, "slot, node, fill, span, core, or the unit of --map-by");
    use->options->mapping.binding.ranking = ranking;
}

static void check_combination(const struct rank_mapping *mapping)
{
    const struct binding_policy *binding = &mapping->binding;
    bool maps_otherwise = mapping->per_host || mapping->spans || mapping->cpu_list || binding->map_to ||
                          binding->cpus_per_rank || binding->ranking;
    if (file_kind && !file_path)
        option_fail_if("--map-by seq and --map-by rankfile need the modifier FILE=PATH");
    if (file_path && !file_kind)
        option_fail_if("the modifier FILE goes only with --map-by seq or --map-by rankfile");
    if (file_kind && maps_otherwise)
        option_fail_if(
            "a rank file places and numbers every rank, and goes with no other mapping or ranking");
    if (is_ordered && !mapping->cpu_list)
        option_fail_if("the modifier ORDERED goes only with PE-LIST");
    if (mapping->spans && !mapping->spreads && (mapping->per_host || binding->ranks_per_resource))
        option_fail_if("the modifier SPAN does not go with ppr or -ppn; perhaps use --rank-by span");
    if (binding->ranking == RANK_BY_RESOURCE && ranked_resource != binding->map_to)
        startup_error(STATUS_USAGE, "--rank-by %s needs a mapping by %s", hardware_name(ranked_resource),
                      hardware_name(ranked_resource));
}

/* Ranks that take one CPU after the other fill a host's slots. */
static void simplify_mapping_by_cpu(struct rank_mapping *mapping)
{
    struct binding_policy *binding = &mapping->binding;
    if (binding->map_to == HARDWARE_HWTHREAD)
        binding->cpus_are_hwthreads = true;
    if (binding->ranks_per_resource || mapping->spans)
        return;
    enum hardware_resource cpu = binding->cpus_are_hwthreads ? HARDWARE_HWTHREAD : HARDWARE_CORE;
    if (binding->map_to == cpu && (cpu == HARDWARE_CORE || binding->cpus_per_rank))
        binding->map_to = HARDWARE_NONE;
}

void mapping_options_finish(struct command_line *options)
{
    struct rank_mapping *mapping = &options->mapping;
    struct binding_policy *binding = &mapping->binding;
    simplify_mapping_by_cpu(mapping);
    check_combination(mapping);
    if (per_host_option && mapping->per_host != per_host_count)
        option_warn("%s has no effect, since a later mapping replaces it; give it after that one",
                    per_host_option);
    if (file_kind)
        rank_file_read(file_path, file_kind == SEQUENTIAL_FILE);
    binding->has_cpu_list = mapping->cpu_list != NULL;
    if (is_ordered && !binding->cpus_per_rank)
        binding->cpus_per_rank = 1;
    if (!binding->ranking && binding->map_to)
        binding->ranking = mapping->spans ? RANK_BY_SPAN : RANK_BY_FILL;
}
