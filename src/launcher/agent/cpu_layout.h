/* The endless row of places that a binding policy makes of a topology. The nth process that is mapped to a
 * host gets the nth place, however many follow. When the CPUs are used up, they are given out again. The
 * layout owns its memory, and is never freed. One thread uses it. */
#pragma once

#include "launcher/common/binding_policy.h"
#include "launcher/common/string_list.h"

#include <hwloc.h>

struct cpu_place {
    hwloc_cpuset_t processors; /* NULL for a rank that is not bound */
    unsigned resource;         /* the one that it is mapped to */
    unsigned turn;             /* how many earlier places have that resource */
    bool is_split;             /* no socket had enough CPUs for it */
    bool is_overloaded;        /* the CPUs were used up before it */
};

struct cpu_layout;

/* `lists` has the policy's CPU list, or those of the host's lines in the rank file. Returns NULL with a line
 * in `problem` that says what the host lacks, which the caller frees. */
struct cpu_layout *cpu_layout_create(hwloc_topology_t topology, const struct binding_policy *policy,
                                     const struct string_list *lists, char **problem);
struct cpu_place cpu_layout_place(struct cpu_layout *layout, unsigned index);
struct host_capacity cpu_layout_capacity(struct cpu_layout *layout);
hwloc_obj_type_t cpu_layout_type_of(enum hardware_resource resource);
