#include "core/coll/participants.h"

int coll_local_offset(const struct comm *comm)
{
    struct process_id ours = group_member_id(comm->group, 0);
    struct process_id theirs = group_member_id(comm->peers, 0);
    bool theirs_first = theirs.world != ours.world ? theirs.world < ours.world : theirs.rank < ours.rank;
    return theirs_first ? comm->peers->size : 0;
}

int coll_remote_offset(const struct comm *comm)
{
    return comm->inter && coll_local_offset(comm) == 0 ? comm->size : 0;
}
