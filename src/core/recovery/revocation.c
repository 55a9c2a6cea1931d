#include "core/recovery/revocation.h"

#include "base/tracepoint.h"
#include "core/comm/comm.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "core/pmi/pmi.h"
#include "core/progress/wait.h"
#include "ft/service/service.h"

#include <utlist.h>

static struct revocation_dependency *dependencies;

static bool is_revoked(uint64_t id)
{
    const struct context *context = context_find(library_engine, id);
    return context && context->error == MPIX_ERR_REVOKED;
}

static void propagate(struct revocation_dependency *dependency)
{
    dependency->has_propagated = true;
    revocation_announce(dependency->target);
}

static struct revocation_dependency *find_pending_dependency(uint64_t source)
{
    struct revocation_dependency *dependency;
    DL_FOREACH (dependencies, dependency)
        if (dependency->source == source && !dependency->has_propagated)
            return dependency;
    return NULL;
}

void revocation_apply(uint64_t id)
{
    transfer_fail_context(library_engine, id, MPIX_ERR_REVOKED);
    transfer_fail_context(library_engine, comm_collective_id(id), MPIX_ERR_REVOKED);
    transfer_fail_context(library_engine, comm_partitioned_id(id), MPIX_ERR_REVOKED);
    comm_notify_revoked(id);
    /* The search starts anew each time: a request that fails may free a communicator, and its dependencies.
     */
    for (struct revocation_dependency *dependency = find_pending_dependency(id); dependency;
         dependency = find_pending_dependency(id))
        propagate(dependency);
}

void revocation_announce(uint64_t id)
{
    if (is_revoked(id))
        return;
    revocation_apply(id);
    trace_event((struct event){.kind = EVENT_REVOKE, .context = id});
    trace_point(POINT_MID_REVOKE);
    if (launch_info->agent_has_world && service_revoke_without_gossip(id))
        pmi_forward_revocation(id);
    else
        service_revoke(id);
}

void revocation_add_dependency(struct revocation_dependency *dependency, uint64_t source, uint64_t target)
{
    *dependency = (struct revocation_dependency){.source = source, .target = target};
    DL_APPEND(dependencies, dependency);
    if (is_revoked(source))
        propagate(dependency);
}

void revocation_remove_dependency(struct revocation_dependency *dependency)
{
    DL_DELETE(dependencies, dependency);
}

int recovery_revoke(struct comm *comm)
{
    progress_check_events(library_progress);
    revocation_announce(comm->id);
    return MPI_SUCCESS;
}

int recovery_is_revoked(struct comm *comm, int *flag)
{
    progress_poll(library_progress);
    *flag = comm->messages->error != MPI_SUCCESS;
    if (!*flag)
        wait_yield_after_test(library_progress);
    return MPI_SUCCESS;
}
