#include "core/recovery/revocation.h"

#include "base/tracepoint.h"
#include "core/comm/comm.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "ft/service/service.h"

#include <utlist.h>

static struct revocation_link *links;

static bool is_revoked(uint64_t id)
{
    const struct context *context = context_find(library_engine, id);
    return context && context->error == MPIX_ERR_REVOKED;
}

static void fire(struct revocation_link *link)
{
    link->has_fired = true;
    revocation_announce(link->target);
}

static struct revocation_link *find_unfired_link(uint64_t source)
{
    struct revocation_link *link;
    DL_FOREACH (links, link)
        if (link->source == source && !link->has_fired)
            return link;
    return NULL;
}

void revocation_apply(uint64_t id)
{
    transfer_fail_context(library_engine, id, MPIX_ERR_REVOKED);
    transfer_fail_context(library_engine, comm_collective_id(id), MPIX_ERR_REVOKED);
    transfer_fail_context(library_engine, comm_partitioned_id(id), MPIX_ERR_REVOKED);
    comm_tell_observers_of_revocation(id);
    /* The search starts anew each time: a request that fails may free a communicator, and its links. */
    for (struct revocation_link *link; (link = find_unfired_link(id));)
        fire(link);
}

void revocation_announce(uint64_t id)
{
    if (is_revoked(id))
        return;
    revocation_apply(id);
    trace_event((struct event){.kind = EVENT_REVOKE, .context = id});
    trace_point(POINT_MID_REVOKE);
    service_revoke(id);
}

void revocation_link(struct revocation_link *link, uint64_t source, uint64_t target)
{
    *link = (struct revocation_link){.source = source, .target = target};
    DL_APPEND(links, link);
    if (is_revoked(source))
        fire(link);
}

void revocation_unlink(struct revocation_link *link)
{
    DL_DELETE(links, link);
}
