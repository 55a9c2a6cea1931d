#include "core/termination/scope.h"

#include "base/memory.h"
#include "core/comm/world.h"
#include "core/engine/library_engine.h"
#include "core/pmi/pmi.h"
#include "core/termination/quit_claim.h"
#include "ft/service/service.h"

void scope_announce(const struct comm *comm, enum termination_cause cause, int status)
{
    struct process_span *scope = NULL;
    size_t count = 0;
    if (comm) {
        /* The callers that have lost a claim wait for the winner's quit, whichever communicator that names.
         */
        const struct process_span *claimed = cause == TERMINATION_QUIT ? quit_claim_members(&count) : NULL;
        scope = memory_copy(claimed, count * sizeof *scope);
        member_list_add_spans(&comm->group->members, &scope, &count);
        if (comm->inter)
            member_list_add_spans(&comm->peers->members, &scope, &count);
        count = process_spans_join(scope, count);
    }
    pmi_report_leaving(cause, status, scope, count);
    service_announce(&(struct termination){.origin = launch_info->self, .cause = cause, .status = status},
                     scope, count);
    free(scope);
}

struct comm *scope_of_self(void)
{
    static struct member_range self = {.stride = 1, .count = 1};
    static struct group group = {.size = 1, .members = {.size = 1, .range_count = 1, .ranges = &self}};
    static struct comm comm = {.size = 1, .group = &group, .peers = &group};
    self.world = launch_info->self.world;
    self.first = (int32_t)launch_info->self.rank;
    return &comm;
}

struct comm *scope_of_object(struct object *object)
{
    if (!object || object->kind == OBJECT_SESSION)
        return scope_of_self();
    struct comm *comm =
        object->kind == OBJECT_COMM ? (struct comm *)object : ((struct comm_owner *)object)->comm;
    return comm == comm_world ? NULL : comm;
}
