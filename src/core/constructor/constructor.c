/* The constructors whose members need to learn little or nothing from each other. */
#include "core/constructor/constructor.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/constructor/construction.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

#include <assert.h>

/* A program that survives failures expects a constructor to notice a member that died before it, which takes
 * a barrier. Worlds may differ in their policy, so a communicator that spans several always has one. */
static int meet(struct comm *comm, struct request **request)
{
    if (settings.on_failure == ON_FAILURE_CONTINUE || comm->parts[COMM_PART_LINKS]) {
        struct coll_form form = {request ? COLL_NONBLOCKING : COLL_BLOCKING, NULL, request};
        return coll_scope_barrier(comm, COLL_BOTH_GROUPS, &form);
    }
    progress_check_events(library_progress);
    int error = comm_check_whole(comm);
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

static struct comm *create_twin(uint64_t id, struct comm *comm)
{
    return comm_create(id, comm->group, comm->inter ? comm->peers : NULL, comm);
}

struct comm *constructor_duplicate_bare(struct comm *comm)
{
    struct comm *twin = create_twin(comm_next_id(comm, 0), comm);
    twin->internal = true;
    return twin;
}

static void give_up(struct request *request)
{
    if (request->complete)
        request->class->release(request);
    else
        request->orphaned = true;
}

/* The request of a nonblocking duplication that is under way, and the id of the duplicate. */
struct pending_duplicate {
    struct request *request;
    uint64_t id;
    UT_hash_handle hh;
};

static struct pending_duplicate *pending_duplicates;

static void finish_duplicate(struct request *request)
{
    struct pending_duplicate *pending;
    HASH_FIND_PTR(pending_duplicates, &request, pending);
    assert(pending);
    HASH_DEL(pending_duplicates, pending);
    construction_revoke_on_error(pending->id, request->error);
    free(pending);
    if (request->orphaned)
        request->class->release(request);
}

static void revoke_if_request_fails(struct request *request, uint64_t id)
{
    if (request->complete) {
        construction_revoke_on_error(id, request->error);
        return;
    }
    struct pending_duplicate *pending = memory_zeroed(1, sizeof *pending);
    pending->request = request;
    pending->id = id;
    HASH_ADD_PTR(pending_duplicates, request, pending);
    request->on_complete = finish_duplicate;
}

int constructor_duplicate(struct comm *comm, struct info *info, struct comm **result,
                          struct request **request)
{
    uint64_t id = comm_next_id(comm, 0);
    int error = meet(comm, request);
    if (error)
        return construction_revoke_on_error(id, error);
    struct comm *duplicate = create_twin(id, comm);
    if (request)
        revoke_if_request_fails(*request, id);
    for (int kind = 0; kind < COMM_PARTS; kind++)
        if (comm->parts[kind] && comm->parts[kind]->duplicate)
            duplicate->parts[kind] = comm->parts[kind]->duplicate(comm->parts[kind]);
    comm_set_info(duplicate, info);
    error = attributes_copy(comm, duplicate);
    if (error) {
        construction_discard(duplicate);
        if (request)
            give_up(*request);
        return construction_revoke_on_error(id, error);
    }
    trace_point(POINT_MID_CONSTRUCTOR);
    *result = duplicate;
    return MPI_SUCCESS;
}

static struct comm *create_if_member(uint64_t id, struct group *group, const struct comm *parent)
{
    struct comm *comm = group->rank == MPI_UNDEFINED ? NULL : comm_create(id, group, NULL, parent);
    trace_point(POINT_MID_CONSTRUCTOR);
    return comm;
}

int constructor_truncate(struct comm *comm, int size, struct comm **result)
{
    uint64_t id = comm_next_id(comm, 0);
    int error = meet(comm, NULL);
    if (error)
        return comm->rank < size ? construction_revoke_on_error(id, error) : error;
    struct group *group = size == comm->size ? group_retain(comm->group)
                                             : group_derive(comm->group, size, comm->group->members);
    *result = create_if_member(id, group, comm);
    group_release(group);
    return MPI_SUCCESS;
}

static int check_subgroup(const struct comm *comm, const struct group *group)
{
    const struct process *outsider = group_find_outsider(group, comm->group);
    return outsider ? error_detail(MPI_ERR_GROUP, "group has a member that is not in comm: %s",
                                   process_name(outsider))
                    : MPI_SUCCESS;
}

int constructor_create(struct comm *comm, struct group *group, struct comm **result)
{
    int error = check_subgroup(comm, group);
    if (error)
        return error;
    if (comm->inter)
        return constructor_split(comm, group->rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, group->rank, result);
    uint64_t id = comm_next_id(comm, group_digest(group));
    error = meet(comm, NULL);
    if (error)
        return group->rank != MPI_UNDEFINED ? construction_revoke_on_error(id, error) : error;
    *result = create_if_member(id, group, comm);
    return MPI_SUCCESS;
}

/* With no parent there is no barrier: nothing could be revoked to end it, if a member stays away. */
static int create_among(struct comm *parent, struct group *group, uint64_t occasion, struct comm **result)
{
    *result = NULL;
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    uint64_t id = comm_next_id_among(parent, occasion);
    progress_check_events(library_progress);
    int error = parent ? comm_check_usable(parent) : MPI_SUCCESS;
    if (!error)
        error = group_check_whole(group);
    if (error)
        return construction_revoke_on_error(id, error);
    struct comm *comm = create_if_member(id, group, parent);
    error = parent ? construction_confirm(comm, parent) : MPI_SUCCESS;
    if (!error)
        *result = comm;
    return error;
}

int constructor_create_group(struct comm *comm, struct group *group, int tag, struct comm **result)
{
    int error = check_subgroup(comm, group);
    return error ? error
                 : create_among(comm, group, context_derive(group_digest(group), &tag, sizeof tag), result);
}

int constructor_check_parentless(const char *tag, const struct errhandler *errhandler)
{
    if (strnlen(tag, MPI_MAX_STRINGTAG_LEN + 1) > MPI_MAX_STRINGTAG_LEN)
        return error_detail(MPI_ERR_ARG, "stringtag is longer than %d characters", MPI_MAX_STRINGTAG_LEN);
    return errhandler_check_kind(errhandler, OBJECT_COMM);
}

void constructor_furnish(struct comm *comm, struct info *info, struct errhandler *errhandler)
{
    errhandler_set(comm, errhandler);
    comm_set_info(comm, info);
}

int constructor_create_from_group(struct group *group, const char *tag, struct info *info,
                                  struct errhandler *errhandler, struct comm **result)
{
    int error = constructor_check_parentless(tag, errhandler);
    if (!error)
        error = create_among(NULL, group, context_derive(group_digest(group), tag, strlen(tag)), result);
    if (!error && *result)
        constructor_furnish(*result, info, errhandler);
    return error;
}

static struct group *concatenate(const struct group *first, const struct group *second,
                                 const struct group *origin)
{
    struct process **members = memory_zeroed(first->size + second->size, sizeof(struct process *));
    memcpy(members, first->members, first->size * sizeof(struct process *));
    memcpy(members + first->size, second->members, second->size * sizeof(struct process *));
    struct group *group = group_derive(origin, first->size + second->size, members);
    free(members);
    return group;
}

int constructor_merge(struct comm *comm, int high, struct comm **result)
{
    uint64_t id = comm_next_id(comm, 0);
    int side = coll_local_offset(comm) != 0;
    /* For each group, bit 0 says that a member asked for low, and bit 1 that one asked for high. */
    int wishes[2] = {0};
    wishes[side] = high ? 2 : 1;
    int error = coll_scope_allreduce(MPI_IN_PLACE, wishes, 2, MPI_INT, MPI_BOR, comm, COLL_BOTH_GROUPS,
                                     &coll_blocking);
    if (error)
        return construction_revoke_on_error(id, error);
    if (wishes[0] == 3 || wishes[1] == 3)
        return error_detail(MPI_ERR_ARG, "high differs among the members of the %s group",
                            wishes[side] == 3 ? "local" : "remote");
    bool local_first = wishes[0] == wishes[1] ? side == 0 : !high;
    struct group *group = local_first ? concatenate(comm->group, comm->peers, comm->group)
                                      : concatenate(comm->peers, comm->group, comm->group);
    *result = create_if_member(id, group, comm);
    group_release(group);
    return MPI_SUCCESS;
}
