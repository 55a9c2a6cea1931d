/* What the collectives keep with a communicator: its teams, its thresholds and its counts. It is made at the
 * first collective, with no communication. Call with the global lock held. */
#pragma once

#include "base/collective_thresholds.h"
#include "core/coll/schedule.h"
#include "core/coll/team.h"

/* The bits that select a series of tags. */
enum { TAG_SERIES_BOTH_GROUPS = 1, TAG_SERIES_PERSISTENT = 2, TAG_SERIES_COUNT = 4 };

struct coll_state {
    struct comm_part part;
    uint64_t issued[TAG_SERIES_COUNT]; /* how many collectives each series has had */
    uint64_t terminations_seen;
    const struct collective_thresholds *thresholds;
    struct team group;
    struct team_hierarchy *hierarchy; /* NULL if there is one host */
    struct host_tree *tree;           /* of this host, or NULL */
};

struct coll_state *coll_state_create(struct comm *comm);
static inline struct coll_state *coll_state_of(struct comm *comm)
{
    struct comm_part *part = comm->parts[COMM_PART_COLLECTIVE];
    return likely(part) ? (struct coll_state *)part : coll_state_create(comm);
}

/* For this process's contact. Members whose thresholds differed would choose different algorithms and wait
 * for each other for ever, so they compare these. It is 0 for the defaults. */
uint32_t coll_digest(void);

/* All the participants of the schedule. */
static inline struct team team_whole(const struct schedule *schedule)
{
    if (likely(!schedule->participants.second))
        return coll_state_of(schedule->comm)->group;
    return team_of_range(0, schedule->participants.size, schedule->participants.self);
}

/* The two groups of an intercommunicator in COLL_BOTH_GROUPS. On an intracommunicator both are the whole. */
static inline struct team team_local(const struct schedule *schedule)
{
    const struct comm *comm = schedule->comm;
    if (!schedule->participants.second)
        return team_whole(schedule);
    return team_of_range(coll_local_offset(comm), comm->size, comm->rank);
}

static inline struct team team_remote(const struct schedule *schedule)
{
    const struct comm *comm = schedule->comm;
    if (!schedule->participants.second)
        return team_whole(schedule);
    return team_of_range(coll_remote_offset(comm), comm->peers->size, -1);
}
