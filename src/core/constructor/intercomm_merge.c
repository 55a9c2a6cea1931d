#include "core/constructor/intercomm_merge.h"

#include "core/coll/coll.h"
#include "core/constructor/failure_handling.h"
#include "core/runtime/error_detail.h"

/* What the members of one group have passed as `high`, combined by a bitwise OR. */
enum { ASKED_LOW = 1, ASKED_HIGH = 2, ASKED_BOTH = ASKED_LOW | ASKED_HIGH };

int constructor_merge(struct comm *comm, int high, struct comm **result)
{
    uint64_t id = comm_next_id(comm, 0);
    /* The groups are in the order on which both agree, which also decides if they ask for the same. */
    int local = coll_local_offset(comm) == 0 ? 0 : 1;
    int remote = 1 - local;
    int asked[2] = {0};
    asked[local] = high ? ASKED_HIGH : ASKED_LOW;
    int error = coll_scope_allreduce(MPI_IN_PLACE, asked, array_length(asked), MPI_INT, MPI_BOR, comm,
                                     COLL_BOTH_GROUPS, &coll_blocking);
    if (error)
        return construction_revoke_on_error(id, error);
    if (asked[local] == ASKED_BOTH || asked[remote] == ASKED_BOTH)
        return error_detail(MPI_ERR_ARG, "high differs among the members of the %s group",
                            asked[local] == ASKED_BOTH ? "local" : "remote");
    bool local_first = asked[local] == asked[remote] ? local == 0 : !high;
    struct group *group = local_first ? group_concatenate(comm->group, comm->group, comm->peers)
                                      : group_concatenate(comm->group, comm->peers, comm->group);
    *result = construction_create_if_member(id, group, comm);
    group_release(group);
    return MPI_SUCCESS;
}
