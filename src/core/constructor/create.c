#include "core/constructor/create.h"

#include "core/constructor/failure_handling.h"
#include "core/constructor/split.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

int constructor_create_from_first_ranks(struct comm *comm, int size, struct comm **result)
{
    uint64_t id = comm_next_id(comm, 0);
    int error = construction_check_parent(comm, NULL);
    if (error)
        return comm->rank < size ? construction_revoke_on_error(id, error) : error;
    struct member_list members = {0};
    member_list_append_slice(&members, &comm->group->members, 0, 1, size);
    struct group *group = group_from_list(comm->group, &members);
    *result = construction_create_if_member(id, group, comm);
    group_release(group);
    return MPI_SUCCESS;
}

static int check_subgroup(const struct comm *comm, const struct group *group)
{
    const struct process *nonmember = group_find_outsider(group, comm->group);
    if (nonmember)
        return error_detail(MPI_ERR_GROUP, "group has a member that is not in comm: %s",
                            process_name(nonmember));
    return MPI_SUCCESS;
}

int constructor_create(struct comm *comm, struct group *group, struct comm **result)
{
    int error = check_subgroup(comm, group);
    if (error)
        return error;
    if (comm->inter)
        return constructor_split(comm, group->rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, group->rank, result);
    uint64_t id = comm_next_id(comm, group_digest(group));
    error = construction_check_parent(comm, NULL);
    if (error)
        return group->rank != MPI_UNDEFINED ? construction_revoke_on_error(id, error) : error;
    *result = construction_create_if_member(id, group, comm);
    return MPI_SUCCESS;
}

/* With no parent there is no barrier: nothing could be revoked to end it, if a member stays away. */
static int create_among(struct comm *parent, struct group *group, uint64_t subgroup_key, struct comm **result)
{
    *result = NULL;
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    uint64_t id = comm_next_id_among(parent, subgroup_key);
    progress_check_events(library_progress);
    int error = parent ? comm_check_usable(parent) : MPI_SUCCESS;
    if (!error)
        error = group_check_whole(group);
    if (error)
        return construction_revoke_on_error(id, error);
    struct comm *comm = construction_create_if_member(id, group, parent);
    error = parent ? construction_confirm(comm, parent) : MPI_SUCCESS;
    if (!error)
        *result = comm;
    return error;
}

int constructor_create_group(struct comm *comm, struct group *group, int tag, struct comm **result)
{
    int error = check_subgroup(comm, group);
    if (error)
        return error;
    return create_among(comm, group, context_derive(group_digest(group), &tag, sizeof tag), result);
}

int constructor_check_parentless(const char *tag, const struct errhandler *errhandler)
{
    if (strnlen(tag, MPI_MAX_STRINGTAG_LEN + 1) > MPI_MAX_STRINGTAG_LEN)
        return error_detail(MPI_ERR_ARG, "stringtag is longer than %d characters", MPI_MAX_STRINGTAG_LEN);
    return errhandler_check_kind(errhandler, OBJECT_COMM);
}

void constructor_set_errhandler_and_info(struct comm *comm, struct info *info, struct errhandler *errhandler)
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
        constructor_set_errhandler_and_info(*result, info, errhandler);
    return error;
}
