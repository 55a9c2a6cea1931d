/* The processes that take part in a collective, numbered from 0. On an intracommunicator those numbers are
 * the ranks. On an intercommunicator one group follows the other, in an order on which both agree. A schedule
 * names its peers by these numbers. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* On an intracommunicator the two are the same. */
enum coll_scope { COLL_LOCAL_GROUP, COLL_BOTH_GROUPS };

/* Borrows from the communicator. */
struct coll_participants {
    const struct group *first;
    const struct group *second; /* NULL if there is only one group */
    int first_size;
    int size; /* of both */
    int self;
};

/* The numbers, in COLL_BOTH_GROUPS, of rank 0 of the local and of the remote group. */
int coll_local_offset(const struct comm *comm);
int coll_remote_offset(const struct comm *comm);

static inline void participants_set(struct coll_participants *participants, const struct comm *comm,
                                    bool both_groups)
{
    int offset = unlikely(both_groups) ? coll_local_offset(comm) : 0;
    participants->first = offset ? comm->peers : comm->group;
    participants->second = NULL;
    participants->first_size = participants->first->size;
    participants->size = participants->first_size;
    participants->self = offset + comm->rank;
    if (unlikely(both_groups)) {
        participants->second = offset ? comm->group : comm->peers;
        participants->size += participants->second->size;
    }
}
