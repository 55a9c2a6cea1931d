/* Chooses a host for each rank. */
#pragma once

#include "launcher/common/host_list.h"

/* Whether a host of the first world may get more ranks than it has slots, or CPUs for. */
enum oversubscription {
    OVERSUBSCRIBE_SLOTS, /* unless the ranks have asked for CPUs of their own */
    OVERSUBSCRIBE_ALWAYS,
    OVERSUBSCRIBE_NEVER,
};

/* A line of a rank file. */
struct rank_assignment {
    uint32_t host;
    const char *cpus; /* "" for none */
};

/* All zeros fill each host's slots in turn. What it points to lasts as long as the job. */
struct rank_mapping {
    unsigned per_host; /* how many ranks a host gets before the next gets any; 0 for as many as it takes */
    bool spreads; /* that count only deals the ranks round, and the hosts' slots say how many there are */
    bool spans;   /* a host gets one rank for each of its resources before the next gets any */
    bool avoids_own_host;
    bool counts_ranks; /* the one program has as many as the hosts take */
    enum oversubscription oversubscription;
    const struct rank_assignment *assignments; /* by rank, or NULL */
    unsigned assignment_count;
    const char *cpu_list;               /* or NULL */
    struct string_list local_cpu_lists; /* by local rank, the same on every host */
    struct binding_policy binding;
};

/* Gives each rank of the plan a host, and counts it as used. Hosts with no slots are passed over; when all
 * slots are taken, ranks go round again. Returns NULL, or a line that says why not, which the caller frees.
 */
char *placement_choose_hosts(struct host_list *hosts, const struct launch_plan *plan,
                             struct rank_mapping mapping, uint32_t *placement);
/* How many ranks the hosts take, as far as their capacities are known. */
uint64_t placement_count_ranks(const struct host_list *hosts, const struct rank_mapping *mapping);
/* For the first world, once the capacities are known: counts its ranks if that is left to the hosts, and
 * checks that they fit. Returns as placement_choose_hosts. */
char *placement_settle(struct host_list *hosts, const struct launch_plan *plan,
                       const struct rank_mapping *mapping);
