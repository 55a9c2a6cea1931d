/* A team: the processes among which an algorithm runs, such as a communicator, one of its groups, one of its
 * hosts or the leaders of its hosts. Teams borrow from their communicator. Call with the global lock held. */
#pragma once

#include "core/coll/schedule.h"

struct team {
    int size, rank;
    int base;          /* the place of rank 0, where the places follow each other */
    const int *places; /* otherwise */
    /* All share a host that has more ranks than processors. There a step that waits costs a turn of the
     * scheduler, so algorithms with few rounds win over those with few messages. */
    bool oversubscribed;
    const struct hierarchy *hierarchy; /* NULL unless it has several hosts, and some host several members */
};

struct hierarchy {
    struct team host;    /* its rank 0 is the leader */
    struct team leaders; /* the rank is that of this host, also in a process that does not lead */
    const int *host_of;  /* by rank: the host's rank among the leaders */
};

/* What the collectives keep with a communicator. */
struct coll_state {
    struct comm_part part;
    unsigned issued[4];
    uint64_t ends_seen;
    struct team group;
    struct hierarchy hierarchy;
    int *memory;
};

struct coll_state *coll_state_create(struct comm *comm);
static inline struct coll_state *coll_state_of(struct comm *comm)
{
    struct comm_part *part = comm->parts[COMM_PART_COLLECTIVE];
    return likely(part) ? (struct coll_state *)part : coll_state_create(comm);
}

/* Fills in `group` and `hierarchy` from the host of each rank. Free `memory` afterwards. */
void team_describe(struct coll_state *state, const uint64_t *hosts, int size, int rank, bool oversubscribed);

static inline int team_place(const struct team *team, int rank)
{
    return team->places ? team->places[rank] : team->base + rank;
}

/* All the processes of the schedule's span. */
static inline struct team team_whole(const struct schedule *schedule)
{
    if (likely(!schedule->places.second))
        return coll_state_of(schedule->comm)->group;
    return (struct team){.size = schedule->places.size, .rank = schedule->places.self};
}

/* The two groups of an intercommunicator in COLL_BOTH_GROUPS. On an intracommunicator both are the whole. */
static inline struct team team_local(const struct schedule *schedule)
{
    const struct comm *comm = schedule->comm;
    if (!schedule->places.second)
        return team_whole(schedule);
    return (struct team){.size = comm->size, .rank = comm->rank, .base = coll_local_offset(comm)};
}

static inline struct team team_remote(const struct schedule *schedule)
{
    const struct comm *comm = schedule->comm;
    if (!schedule->places.second)
        return team_whole(schedule);
    return (struct team){.size = comm->peers->size, .rank = -1, .base = coll_remote_offset(comm)};
}
