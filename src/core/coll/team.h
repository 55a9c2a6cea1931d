/* A team: the processes among which an algorithm runs, such as a communicator, one of its groups, one of its
 * hosts or the leaders of its hosts. Teams borrow from their communicator. Call with the global lock held. */
#pragma once

#include "core/coll/schedule.h"

struct team {
    int size;
    int rank;         /* of this process; -1 in the remote group of an intercommunicator */
    int base;         /* the number of rank 0 among the participants, if the others follow it */
    const int *peers; /* otherwise, the number of each rank */
    /* All share a host that has more ranks than processors. There a step that waits costs a turn of the
     * scheduler, so algorithms with few rounds win over those with few messages. */
    bool oversubscribed;
    const struct team_hierarchy
        *hierarchy; /* NULL unless it has several hosts, and some host several members */
};

struct team_hierarchy {
    struct team host;    /* its rank 0 is the leader */
    struct team leaders; /* the rank is that of this host, also in a process that does not lead */
    const int *host_of;  /* by rank: the host's rank among the leaders */
};

/* The bits that select a series of tags. */
enum { TAG_SERIES_BOTH_GROUPS = 1, TAG_SERIES_PERSISTENT = 2, TAG_SERIES_COUNT = 4 };

/* What the collectives keep with a communicator. */
struct coll_state {
    struct comm_part part;
    unsigned issued[TAG_SERIES_COUNT]; /* how many collectives each series has had */
    uint64_t terminations_seen;
    struct team group;
    struct team_hierarchy hierarchy;
    int *memory; /* to which the hierarchy points */
};

struct coll_state *coll_state_create(struct comm *comm);
static inline struct coll_state *coll_state_of(struct comm *comm)
{
    struct comm_part *part = comm->parts[COMM_PART_COLLECTIVE];
    return likely(part) ? (struct coll_state *)part : coll_state_create(comm);
}

/* Fills in `group` and `hierarchy` from the host of each rank. Free `memory` afterwards. */
void team_build_from_hosts(struct coll_state *state, const uint64_t *hosts, int size, int rank,
                           bool oversubscribed);

/* The number of a rank among the participants, by which a schedule knows it. */
static inline int team_peer(const struct team *team, int rank)
{
    return team->peers ? team->peers[rank] : team->base + rank;
}

/* The rank at this distance from this process's, round the ring. The distance is less than the size. */
static inline int team_rank_at(const struct team *team, int distance)
{
    int rank = team->rank + distance;
    if (rank < 0)
        return rank + team->size;
    return rank >= team->size ? rank - team->size : rank;
}

/* On an oversubscribed host, whether going through rank 0 takes fewer rounds than exchanging in pairs. */
static inline bool team_prefers_one_root(const struct team *team)
{
    return team->oversubscribed && team->size > 2;
}

/* All the participants of the schedule. */
static inline struct team team_whole(const struct schedule *schedule)
{
    if (likely(!schedule->participants.second))
        return coll_state_of(schedule->comm)->group;
    return (struct team){.size = schedule->participants.size, .rank = schedule->participants.self};
}

/* The two groups of an intercommunicator in COLL_BOTH_GROUPS. On an intracommunicator both are the whole. */
static inline struct team team_local(const struct schedule *schedule)
{
    const struct comm *comm = schedule->comm;
    if (!schedule->participants.second)
        return team_whole(schedule);
    return (struct team){.size = comm->size, .rank = comm->rank, .base = coll_local_offset(comm)};
}

static inline struct team team_remote(const struct schedule *schedule)
{
    const struct comm *comm = schedule->comm;
    if (!schedule->participants.second)
        return team_whole(schedule);
    return (struct team){.size = comm->peers->size, .rank = -1, .base = coll_remote_offset(comm)};
}
