/* A team: the processes among which an algorithm runs, such as a communicator, one of its groups, one of its
 * hosts or the leaders of its hosts. Teams borrow from their communicator. Call with the global lock held. */
#pragma once

#include <stdbool.h>

struct team {
    int size;
    int rank; /* of this process; -1 if it is no member, as in the remote group of an intercommunicator */
    /* The number of each rank among the participants: base + rank * stride, unless there are `peers`. */
    int base, stride;
    int *peers;
    /* All share a host that has more ranks than processors. There a step that waits costs a turn of the
     * scheduler, so algorithms with few rounds win over those with few messages. */
    bool oversubscribed;
    /* NULL unless it has several hosts, and some host several members. */
    const struct team_hierarchy *hierarchy;
    const struct host_tree *tree; /* NULL unless all can read each other's slots */
};

static inline struct team team_of_range(int base, int size, int rank)
{
    return (struct team){.size = size, .rank = rank, .base = base, .stride = 1};
}

/* Takes the array, which is from malloc, and keeps it as `peers` only if no stride describes it. The team's
 * rank is the index of `self`. */
struct team team_of_list(int *peers, int size, int self);

/* The number of a rank among the participants, by which a schedule knows it. */
static inline int team_peer(const struct team *team, int rank)
{
    return team->peers ? team->peers[rank] : team->base + rank * team->stride;
}

/* The reverse, or -1. It looks at every member. */
int team_find_peer(const struct team *team, int peer);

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
