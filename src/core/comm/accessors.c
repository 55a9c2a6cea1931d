#include "core/comm/accessors.h"

#include "base/memory.h"
#include "core/comm/comm.h"

#include <stdio.h>

int comm_get_size(struct comm *comm, int *size)
{
    *size = comm->size;
    return MPI_SUCCESS;
}

int comm_get_rank(struct comm *comm, int *rank)
{
    *rank = comm->rank;
    return MPI_SUCCESS;
}

int comm_get_group(struct comm *comm, struct group **group)
{
    *group = group_retain(comm->group);
    return MPI_SUCCESS;
}

int comm_test_inter(struct comm *comm, int *flag)
{
    *flag = comm->inter;
    return MPI_SUCCESS;
}

int comm_get_remote_size(struct comm *comm, int *size)
{
    int error = comm_check_inter(comm);
    if (!error)
        *size = comm->peers->size;
    return error;
}

int comm_get_remote_group(struct comm *comm, struct group **group)
{
    int error = comm_check_inter(comm);
    if (!error)
        *group = group_retain(comm->peers);
    return error;
}

int comm_compare(struct comm *first, struct comm *second, int *result)
{
    int local, remote;
    group_compare(first->group, second->group, &local);
    group_compare(first->peers, second->peers, &remote);
    if (first == second)
        *result = MPI_IDENT;
    else if (first->inter != second->inter || local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        *result = MPI_UNEQUAL;
    else
        *result = local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
    return MPI_SUCCESS;
}

int comm_set_name(struct comm *comm, const char *name)
{
    size_t length = strnlen(name, MPI_MAX_OBJECT_NAME - 1);
    while (length && name[length - 1] == ' ')
        length--;
    free(comm->name);
    comm->name = memory_zeroed(length + 1, 1);
    memcpy(comm->name, name, length);
    return MPI_SUCCESS;
}

int comm_get_name(struct comm *comm, char *name, int *length)
{
    const char *text = "MPI_COMM_NULL";
    if (comm)
        text = comm->name ? comm->name : "";
    *length = snprintf(name, MPI_MAX_OBJECT_NAME, "%s", text);
    return MPI_SUCCESS;
}

/* The standard's hints. They are kept and reported; matching is no faster for them. */
static const char *const assertions[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

int comm_set_info(struct comm *comm, struct info *info)
{
    for (size_t i = 0; i < array_length(assertions); i++) {
        bool before = info_find_boolean(comm->hints, assertions[i], false);
        if (info_find_boolean(info, assertions[i], before) == before)
            continue;
        if (!comm->hints)
            comm->hints = info_new();
        info_put(comm->hints, assertions[i], before ? "false" : "true");
    }
    return MPI_SUCCESS;
}

int comm_get_info(struct comm *comm, struct info **info)
{
    *info = info_copy(comm->hints);
    for (size_t i = 0; i < array_length(assertions); i++)
        if (!info_find(*info, assertions[i]))
            info_put(*info, assertions[i], "false");
    info_put(*info, "mpi_memory_alloc_kinds", "mpi,system");
    return MPI_SUCCESS;
}
