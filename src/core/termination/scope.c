#include "core/termination/scope.h"

#include "base/memory.h"
#include "core/comm/world.h"
#include "core/engine/library_engine.h"
#include "core/pmi/pmi.h"
#include "core/termination/quit_claim.h"
#include "ft/service/service.h"

void scope_announce(const struct comm *comm, enum termination_cause cause, int status)
{
    struct process_id *scope = NULL;
    size_t count = 0;
    if (comm) {
        int remote_size = comm->inter ? comm->peers->size : 0;
        /* The callers that have lost a claim wait for the winner's quit, whichever communicator that names.
         */
        size_t claimed_count = 0;
        const struct process_id *claimed =
            cause == TERMINATION_QUIT ? quit_claim_members(&claimed_count) : NULL;
        scope = memory_zeroed(claimed_count + (size_t)comm->size + (size_t)remote_size, sizeof *scope);
        for (size_t i = 0; i < claimed_count; i++)
            scope[count++] = claimed[i];
        for (int rank = 0; rank < comm->size; rank++)
            scope[count++] = group_member_id(comm->group, rank);
        for (int rank = 0; rank < remote_size; rank++)
            scope[count++] = group_member_id(comm->peers, rank);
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
