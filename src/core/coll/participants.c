#include "core/coll/participants.h"

int coll_local_offset(const struct comm *comm)
{
    struct process_id ours = comm->group->members[0]->contact.id;
    struct process_id theirs = comm->peers->members[0]->contact.id;
    bool theirs_first = theirs.world != ours.world ? theirs.world < ours.world : theirs.rank < ours.rank;
    return theirs_first ? comm->peers->size : 0;
}

int coll_remote_offset(const struct comm *comm)
{
    return comm->inter && coll_local_offset(comm) == 0 ? comm->size : 0;
}
