#include "core/comm/comm.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

#include <utlist.h>

/* The first word from which a child's id is derived. It keeps the two series of ids apart. */
enum { ID_SERIES_ALL_MEMBERS = 'c', ID_SERIES_SUBGROUP = 'g' };

/* How many constructors have been called with one key. */
struct subgroup_counter {
    uint64_t subgroup_key, count;
    UT_hash_handle hh;
};

struct comm *comm_all;
static struct comm_observer *observers;
static struct subgroup_counter *parentless_counters;

struct comm *comm_find_unfreed(uint64_t id)
{
    struct comm *comm = comm_all;
    while (comm && (comm->id != id || comm->freed))
        comm = comm->next;
    return comm;
}

void comm_add_observer(struct comm_observer *observer)
{
    LL_APPEND(observers, observer);
}

void comm_notify_revoked(uint64_t id)
{
    for (struct comm_observer *observer = observers; observer; observer = observer->next)
        if (observer->revoked)
            observer->revoked(id);
}

struct comm *comm_create(uint64_t id, struct group *local, struct group *remote, const struct comm *parent)
{
    memory_reserve_for((size_t)local->size + (remote ? (size_t)remote->size : 0));
    struct comm *comm = memory_allocate(sizeof *comm);
    *comm = (struct comm){
        .rank = local->rank,
        .size = local->size,
        .group = group_retain(local),
        .peers = group_retain(remote ? remote : local),
        .inter = remote != NULL,
        .id = id,
        .messages = context_open(library_engine, id),
        .collective = context_open(library_engine, comm_collective_id(id)),
        .session = parent ? parent->session : local->session,
    };
    object_create(&comm->object, OBJECT_COMM);
    comm->errors.handler = parent ? errhandler_retain(parent->errors.handler) : NULL;
    DL_APPEND(comm_all, comm);
    for (struct comm_observer *observer = observers; observer; observer = observer->next)
        if (observer->created)
            observer->created(comm);
    return comm;
}

void comm_release(struct comm *comm)
{
    if (--comm->object.references)
        return;
    for (int kind = 0; kind < COMM_PARTS; kind++)
        if (comm->parts[kind])
            comm->parts[kind]->destroy(comm->parts[kind]);
    DL_DELETE(comm_all, comm);
    context_close(comm->messages);
    context_close(comm->collective);
    group_release(comm->group);
    group_release(comm->peers);
    errhandler_release(comm->errors.handler);
    attributes_discard(&comm->attributes);
    info_destroy(comm->hints);
    HASH_DESTROY_ALL(comm->subgroup_counters, free);
    free(comm->name);
    object_destroy(&comm->object);
    free(comm);
}

void comm_abandon(struct comm *comm)
{
    if (comm->freed)
        return;
    comm->freed = true;
    for (int kind = 0; kind < COMM_PARTS; kind++)
        if (comm->parts[kind] && comm->parts[kind]->freed)
            comm->parts[kind]->freed(comm->parts[kind]);
    comm_release(comm);
}

int comm_check_freeable(const struct comm *comm)
{
    if (object_is_predefined(&comm->object))
        return error_detail(MPI_ERR_COMM, "comm is %s, which is predefined",
                            object_handle(&comm->object) == MPI_COMM_WORLD ? "MPI_COMM_WORLD"
                                                                           : "MPI_COMM_SELF");
    return comm->freed ? error_detail(MPI_ERR_COMM, "comm has been freed already") : MPI_SUCCESS;
}

int comm_free(struct comm *comm)
{
    int error = comm_check_freeable(comm);
    if (error)
        return error;
    comm_retain(comm); /* a callback may free it too */
    error = attributes_delete_all(comm);
    if (!error)
        comm_abandon(comm);
    comm_release(comm);
    return error;
}

struct process *comm_failed_member(const struct comm *comm, uint64_t termination_order)
{
    struct process *failed = group_failed_member(comm->group, termination_order);
    if (!failed && comm->inter)
        failed = group_failed_member(comm->peers, termination_order);
    return failed;
}

int comm_check_usable(const struct comm *comm)
{
    int error = comm->messages->error;
    return error ? error_detail(error, "the communicator is revoked") : MPI_SUCCESS;
}

int comm_check_whole(const struct comm *comm)
{
    int error = comm_check_usable(comm);
    if (!error)
        error = group_check_whole(comm->group);
    if (!error && comm->inter)
        error = group_check_whole(comm->peers);
    return error;
}

int comm_check_intra(const struct comm *comm)
{
    return comm->inter ? error_detail(MPI_ERR_COMM, "comm is an intercommunicator") : MPI_SUCCESS;
}

int comm_check_inter(const struct comm *comm)
{
    return comm->inter ? MPI_SUCCESS : error_detail(MPI_ERR_COMM, "comm is not an intercommunicator");
}

uint64_t comm_next_id(struct comm *parent, uint64_t distinction)
{
    const uint64_t words[] = {ID_SERIES_ALL_MEMBERS, parent->children++, distinction};
    return context_derive(parent->id, words, sizeof words);
}

uint64_t comm_next_id_among(struct comm *parent, uint64_t subgroup_key)
{
    struct subgroup_counter **subgroup_counters = parent ? &parent->subgroup_counters : &parentless_counters;
    struct subgroup_counter *counter;
    HASH_FIND(hh, *subgroup_counters, &subgroup_key, sizeof subgroup_key, counter);
    if (!counter) {
        counter = memory_zeroed(1, sizeof *counter);
        counter->subgroup_key = subgroup_key;
        HASH_ADD(hh, *subgroup_counters, subgroup_key, sizeof subgroup_key, counter);
    }
    const uint64_t words[] = {ID_SERIES_SUBGROUP, counter->count++, subgroup_key};
    return context_derive(parent ? parent->id : 0, words, sizeof words);
}
