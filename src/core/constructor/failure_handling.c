#include "core/constructor/failure_handling.h"

#include "base/settings.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/comm/completed_request.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

int construction_revoke_on_error(uint64_t id, int error)
{
    if (error)
        revocation_announce(id);
    return error;
}

void construction_begin(struct construction *construction, const struct comm *parent, uint64_t id)
{
    construction->parent = parent;
    revocation_add_dependency(&construction->from_parent, parent->id, id);
}

/* The user has not revoked anything: the constructor has failed at another member, most likely because one
 * has terminated. That is the cause to report. */
static int explain_revocation(const struct comm *comm)
{
    int error = group_check_whole(comm->group);
    if (!error && comm->inter)
        error = group_check_whole(comm->peers);
    return error ? error : error_detail(MPIX_ERR_REVOKED, "the call has failed at another member");
}

int construction_end(struct construction *construction, int error)
{
    struct revocation_dependency *dependency = &construction->from_parent;
    revocation_remove_dependency(dependency);
    /* Also if the revocation came after the last step. Were that a success, the constructor could succeed at
     * every member and yet give a revoked object. */
    if (dependency->has_propagated && (!error || error == MPIX_ERR_REVOKED))
        error = comm_check_usable(construction->parent);
    else if (error == MPIX_ERR_REVOKED)
        error = explain_revocation(construction->parent);
    return construction_revoke_on_error(dependency->target, error);
}

void construction_cancel(struct construction *construction)
{
    revocation_remove_dependency(&construction->from_parent);
}

int construction_confirm(struct comm *comm, const struct comm *parent)
{
    if (settings.on_failure != ON_FAILURE_CONTINUE)
        return MPI_SUCCESS;
    struct construction construction;
    construction_begin(&construction, parent, comm->id);
    int error = coll_scope_barrier(comm, COLL_BOTH_GROUPS, &coll_blocking);
    error = construction_end(&construction, error);
    if (error == MPIX_ERR_REVOKED && !parent->messages->error)
        error = explain_revocation(comm);
    if (error)
        construction_discard(comm);
    return error;
}

void construction_discard(struct comm *comm)
{
    comm->internal = true; /* or it would keep the worlds of its members connected */
    comm_abandon(comm);
}

int construction_check_parent(struct comm *comm, struct request **request)
{
    /* Worlds may differ in their policy, so a communicator that spans several always has the barrier. */
    if (settings.on_failure == ON_FAILURE_CONTINUE || comm->parts[COMM_PART_CONNECTED_WORLDS]) {
        struct coll_form form = {.mode = request ? COLL_NONBLOCKING : COLL_BLOCKING, .request = request};
        return coll_scope_barrier(comm, COLL_BOTH_GROUPS, &form);
    }
    progress_check_events(library_progress);
    int error = comm_check_whole(comm);
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

struct comm *construction_create_if_member(uint64_t id, struct group *group, const struct comm *parent)
{
    struct comm *comm = group->rank == MPI_UNDEFINED ? NULL : comm_create(id, group, NULL, parent);
    trace_point(POINT_MID_CONSTRUCTOR);
    return comm;
}
