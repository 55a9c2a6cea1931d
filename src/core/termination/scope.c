#include "core/termination/scope.h"

#include "base/memory.h"
#include "core/comm/world.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "ft/service/service.h"

static void tell_mpiexec(struct link_message message, const struct process_id *scope, size_t count)
{
    enum { MOST = 256 };
    struct link_range ranges[MOST];
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        struct link_range *last = used ? &ranges[used - 1] : NULL;
        if (last && last->world == scope[i].world && last->first + last->count == scope[i].rank) {
            last->count++;
            continue;
        }
        if (used == MOST) {
            home_tell(message, ranges, sizeof ranges);
            used = 0;
        }
        ranges[used++] = (struct link_range){scope[i].world, (uint32_t)scope[i].rank, 1};
    }
    home_tell(message, ranges, used * sizeof *ranges);
}

void scope_announce(const struct comm *comm, enum termination_cause reason, int status)
{
    size_t count = !comm ? 0 : (size_t)comm->size + (comm->inter ? (size_t)comm->peers->size : 0);
    struct process_id *scope = memory_zeroed(count + 1, sizeof *scope);
    for (int i = 0; i < (int)count; i++)
        scope[i] =
            (i < comm->size ? comm->group->members[i] : comm->peers->members[i - comm->size])->contact.id;
    tell_mpiexec((struct link_message){.type = LINK_LEAVING, .cause = reason, .value = status}, scope, count);
    service_announce(&(struct termination){home.welcome.self, reason, status}, comm ? scope : NULL, count);
    free(scope);
}

struct comm *scope_of_self(void)
{
    static struct group group = {.size = 1};
    static struct comm comm = {.size = 1, .group = &group, .peers = &group};
    group.members = &library_engine->self;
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
