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

static inline struct coll_participants participants_of_local_group(const struct comm *comm)
{
    const struct group *local = comm->group;
    return (struct coll_participants){
        .first = local, .first_size = local->size, .size = local->size, .self = comm->rank};
}

/* Of an intercommunicator. */
static inline struct coll_participants participants_of_both_groups(const struct comm *comm)
{
    int offset = coll_local_offset(comm);
    const struct group *first = offset ? comm->peers : comm->group;
    const struct group *second = offset ? comm->group : comm->peers;
    return (struct coll_participants){.first = first,
                                      .second = second,
                                      .first_size = first->size,
                                      .size = first->size + second->size,
                                      .self = offset + comm->rank};
}
