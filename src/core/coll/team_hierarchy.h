/* How the ranks of a communicator lie on its hosts. Hosts are numbered in the order of their leaders, which
 * are their lowest ranks, since their identities may differ from run to run.
 *
 * If the ranks lie in equal blocks or are dealt out in turn, it takes constant memory. Otherwise it has an
 * entry for each host, and for each rank of this host. Call with the global lock held. */
#pragma once

#include "core/coll/team.h"

#include <stdint.h>

/* Tells the hosts of ranks, as group_host_run does. The subject must outlive the hierarchy. */
struct placement {
    int size;
    int (*host_run)(const void *subject, int rank, uint64_t *host);
    const void *subject;
};

enum host_layout { LAYOUT_BLOCKS, LAYOUT_CYCLIC, LAYOUT_IRREGULAR };

struct team_hierarchy {
    struct team host;    /* its rank 0 is the leader */
    struct team leaders; /* the rank is that of this host, also in a process that does not lead */
    int largest_host_size;
    /* The rest is for team_hierarchy.c. */
    enum host_layout layout;
    struct placement placement;
    struct numbered_host *by_identity; /* sorted */
    int *ranks_before;
};

struct team_hierarchy *team_hierarchy_create(struct placement placement, int rank);
void team_hierarchy_free(struct team_hierarchy *hierarchy);

/* The number of this rank's host, which is its leader's rank among the leaders. */
int team_hierarchy_host_of(const struct team_hierarchy *hierarchy, int rank);
/* How many ranks the hosts before this one have. The number may be that of the hosts. */
int team_hierarchy_ranks_before(const struct team_hierarchy *hierarchy, int host);
/* All ranks, host by host, in an array that the caller frees. */
int *team_hierarchy_order(const struct team_hierarchy *hierarchy);
