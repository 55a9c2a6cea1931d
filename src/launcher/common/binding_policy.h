/* How the ranks of one host are mapped to its processors, numbered and bound. The front end reads it from the
 * command line, and each agent applies it to its own topology. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kinds of object in a host's topology. */
enum hardware_resource {
    HARDWARE_NONE,
    HARDWARE_HWTHREAD,
    HARDWARE_CORE,
    HARDWARE_L1CACHE,
    HARDWARE_L2CACHE,
    HARDWARE_L3CACHE,
    HARDWARE_NUMA,
    HARDWARE_PACKAGE,
    HARDWARE_COUNT,
};

#define HARDWARE_NAMES "hwthread, core, l1cache, l2cache, l3cache, numa, socket"

/* HARDWARE_NONE if it is no name of one. */
enum hardware_resource hardware_from_name(const char *name);
const char *hardware_name(enum hardware_resource resource);

/* The order in which mapped processes get their ranks. */
enum ranking {
    RANK_AS_MAPPED,
    RANK_BY_SLOT,     /* host by host, and as mapped on each */
    RANK_BY_NODE,     /* round the hosts */
    RANK_BY_FILL,     /* host by host, and resource by resource on each */
    RANK_BY_RESOURCE, /* host by host, and round the resources on each */
    RANK_BY_SPAN,     /* round the resources of all hosts */
    RANKING_COUNT,
};

/* A CPU is a core or a hardware thread. All zeros leave the ranks unbound. */
struct binding_policy {
    uint32_t map_to;             /* enum hardware_resource. Without one, a host's CPUs are filled in order */
    uint32_t ranks_per_resource; /* 0: the ranks go round the resources */
    uint32_t cpus_per_rank;      /* 0 if it is not given */
    uint32_t bind_to;            /* enum hardware_resource */
    uint32_t bind_count;         /* how many of those in a row a rank gets where nothing else maps it */
    uint32_t ranking;            /* enum ranking */
    uint8_t cpus_are_hwthreads;
    uint8_t uses_kernel_numbers; /* for hardware threads, in place of hwloc's logical ones */
    uint8_t is_binding_optional; /* a host that has too few CPUs binds none of its ranks */
    uint8_t may_overload;        /* the ranks of a host may share CPUs rather than go to the next host */
    uint8_t has_cpu_list;        /* to which the job is confined on each host */
    uint8_t has_rank_lists;      /* a CPU list for each rank, as from a rank file */
    uint8_t follows_slurm;       /* its --cpus-per-task, if the job has that */
    uint8_t binds_only_first_world;
    uint8_t reports;
};

/* Whether it hands out CPUs, so that the ranks that a host takes depend on its topology. */
static inline bool binding_policy_maps(const struct binding_policy *policy)
{
    return policy->map_to || policy->cpus_per_rank || policy->has_cpu_list;
}

/* What a host has to offer under a policy. */
struct host_capacity {
    uint32_t resources;     /* of the kind that is mapped to */
    uint32_t is_limited;    /* each rank needs CPUs of its own */
    uint32_t ranks;         /* that can have them */
    uint32_t unsplit_ranks; /* the same, if none has CPUs of several sockets */
};
