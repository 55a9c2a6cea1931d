/* Chooses a host for each rank. */
#pragma once

#include "launcher/common/host_list.h"

struct rank_mapping {
    unsigned per_host; /* 0: fill each host's slots */
};

/* Gives each rank of the plan a host, and counts it as used. Hosts with no slots are passed over; when all
 * slots are taken, ranks go round again. Returns NULL, or a line that says why not, which the caller frees.
 */
char *placement_choose_hosts(struct host_list *hosts, const struct launch_plan *plan,
                             struct rank_mapping mapping, uint32_t *placement);
