#include "launcher/scheduler/slurm_allocation.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "launcher/common/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMPONENT_LIMIT = 128 }; /* Slurm's own */

static const char *const requests[] = {"SLURM_CPUS_PER_GPU",
                                       "SLURM_CPUS_PER_TASK",
                                       "SLURM_DISTRIBUTION",
                                       "SLURM_EXACT",
                                       "SLURM_EXCLUSIVE",
                                       "SLURM_GPUS",
                                       "SLURM_GPUS_PER_NODE",
                                       "SLURM_GPUS_PER_SOCKET",
                                       "SLURM_GPUS_PER_TASK",
                                       "SLURM_GPU_BIND",
                                       "SLURM_GRES",
                                       "SLURM_HINT",
                                       "SLURM_HOSTFILE",
                                       "SLURM_MEM_PER_CPU",
                                       "SLURM_MEM_PER_GPU",
                                       "SLURM_MEM_PER_NODE",
                                       "SLURM_NTASKS_PER_CORE",
                                       "SLURM_NTASKS_PER_GPU",
                                       "SLURM_NTASKS_PER_NODE",
                                       "SLURM_NTASKS_PER_SOCKET",
                                       "SLURM_NTASKS_PER_TRES",
                                       "SLURM_TASKS_PER_NODE",
                                       "SLURM_TRES_BIND",
                                       "SLURM_TRES_PER_TASK",
                                       "SRUN_CPUS_PER_TASK"};

static struct host_list *components; /* NULL until they are read */
static char *problem_with_components;

static int count_components(void)
{
    const char *text = getenv("SLURM_HET_SIZE");
    unsigned count = 0;
    return text && text_to_count(text, COMPONENT_LIMIT, &count) ? (int)count : 1;
}

bool slurm_allocation_is_heterogeneous(void)
{
    return count_components() > 1;
}

struct variable_name {
    char text[64];
};

static struct variable_name name_in_component(const char *name, int component)
{
    struct variable_name full;
    if (slurm_allocation_is_heterogeneous())
        snprintf(full.text, sizeof full.text, "%s_HET_GROUP_%d", name, component);
    else
        snprintf(full.text, sizeof full.text, "%s", name);
    return full;
}

static const char *value_in_component(const char *name, int component)
{
    struct variable_name full = name_in_component(name, component);
    return getenv(full.text);
}

/* The counts are such as "4(x2),3". */
static void set_slots(struct host_list *nodes, const char *counts)
{
    char *rest = (char *)counts;
    for (unsigned node = 0; rest && isdigit((unsigned char)*rest); rest += strspn(rest, "),")) {
        unsigned slots = (unsigned)strtoul(rest, &rest, 10);
        long repeats = 1;
        if (text_after(rest, "(x"))
            repeats = strtol(rest + strlen("(x"), &rest, 10);
        for (; repeats > 0 && node < nodes->count; repeats--)
            nodes->entries[node++].slots = slots ? slots : 1;
    }
}

static char *read_component(struct host_list *nodes, int component)
{
    struct variable_name list = name_in_component("SLURM_JOB_NODELIST", component);
    if (!getenv(list.text))
        return text_format("%s is not set", list.text);
    char *command = text_format("scontrol show hostnames \"$%s\"", list.text);
    FILE *names = popen(command, "re"); // NOLINT(cert-env33-c): the command has no text of the user's
    free(command);
    if (!names)
        return text_format("cannot run scontrol: %s", limit_explain(errno, LIMIT_TASK, 0).text);
    char *line = NULL, *problem = NULL;
    for (size_t room = 0; !problem && getline(&line, &room, names) >= 0;)
        problem = host_list_add_names(nodes, line);
    free(line);
    pclose(names);
    set_slots(nodes, value_in_component("SLURM_TASKS_PER_NODE", component));
    return problem || nodes->count ? problem : text_format("scontrol names no host");
}

static void read_components(void)
{
    if (components)
        return;
    components = memory_zeroed((size_t)count_components(), sizeof *components);
    for (int i = 0; i < count_components() && !problem_with_components; i++)
        problem_with_components = read_component(&components[i], i);
}

int slurm_allocation_component_of(const char *node)
{
    read_components();
    for (int i = 0; i < count_components(); i++) {
        /* Slurm knows a node by no other name, and "localhost" would be found too. */
        int index = host_list_find(&components[i], node);
        if (index >= 0 && strcmp(components[i].entries[index].name, node) == 0)
            return i;
    }
    return SLURM_NO_COMPONENT;
}

unsigned slurm_allocation_count_nodes(int component)
{
    return components[component].count;
}

static bool asks_for(const char *request, int component)
{
    const char *value = value_in_component(request, component);
    return value && value[0] && strcmp(value, "0") != 0;
}

bool slurm_allocation_ties_gpus_to_tasks(int component)
{
    bool has_sum_or_share = asks_for("SLURM_GPUS", component) || asks_for("SLURM_GPUS_PER_TASK", component);
    return has_sum_or_share && !asks_for("SLURM_GPUS_PER_NODE", component);
}

static char *add_node(struct host_list *hosts, const struct host_entry *node, int component)
{
    /* Its one agent could have the processors, memory and GPUs of only one of them. */
    int first = slurm_allocation_component_of(node->name);
    if (first != component)
        return text_format(
            "components %d and %d of this heterogeneous job share the node %s; give each its own "
            "nodes, as with --exclusive",
            first, component, node->name);
    char *entry = text_format("%s:%u", node->name, node->slots);
    char *problem = host_list_add_names(hosts, entry);
    free(entry);
    return problem;
}

char *slurm_allocation_add_hosts(struct host_list *hosts)
{
    read_components();
    char *problem = problem_with_components ? memory_copy_string(problem_with_components) : NULL;
    for (int i = 0; i < count_components(); i++)
        for (unsigned node = 0; node < components[i].count && !problem; node++)
            problem = add_node(hosts, &components[i].entries[node], i);
    return problem;
}

void slurm_allocation_unset_requests(void)
{
    for (size_t i = 0; i < array_length(requests); i++) {
        unsetenv(requests[i]);
        for (int component = 0; component < count_components(); component++) {
            struct variable_name full = name_in_component(requests[i], component);
            unsetenv(full.text);
            /* Slurm's former word for a component, which srun still reads. */
            snprintf(full.text, sizeof full.text, "%s_PACK_GROUP_%d", requests[i], component);
            unsetenv(full.text);
        }
    }
}

void slurm_allocation_list_requests(const char *node, struct byte_buffer *words)
{
    int component = slurm_allocation_component_of(node);
    for (size_t i = 0; i < array_length(requests); i++) {
        const char *value = value_in_component(requests[i], component);
        if (!value)
            continue;
        char *word = text_format("%s=%s", requests[i], value);
        byte_buffer_append(words, word, strlen(word) + 1);
        free(word);
    }
}
