#include "core/constructor/construction.h"

#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/runtime/problem.h"

int construction_revoke_on_error(uint64_t id, int error)
{
    if (error)
        revocation_announce(id);
    return error;
}

void construction_begin(struct construction *construction, const struct comm *parent, uint64_t id)
{
    revocation_link(&construction->from_parent, parent->id, id);
}

int construction_end(struct construction *construction, int error)
{
    struct revocation_link *link = &construction->from_parent;
    revocation_unlink(link);
    /* The revocation came after the last step. Were that a success, the constructor could succeed at every
     * member and yet give a revoked object. */
    if (!error && link->has_fired)
        error = problem(MPIX_ERR_REVOKED, "the communicator is revoked");
    return construction_revoke_on_error(link->target, error);
}

void construction_cancel(struct construction *construction)
{
    revocation_unlink(&construction->from_parent);
}

int construction_confirm(struct comm *comm, const struct comm *parent)
{
    if (settings.on_failure != ON_FAILURE_CONTINUE)
        return MPI_SUCCESS;
    struct construction construction;
    construction_begin(&construction, parent, comm->id);
    int error = coll_span_barrier(comm, COLL_BOTH_GROUPS, &coll_blocking);
    error = construction_end(&construction, error);
    if (error) {
        comm->internal = true; /* the user never sees it, so it must not keep two worlds connected */
        comm_abandon(comm);
    }
    return error;
}
