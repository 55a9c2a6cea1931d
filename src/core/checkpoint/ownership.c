#include "core/checkpoint/ownership.h"

#include "core/checkpoint/shared_error.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The owner publishes this name, which goes when the owner terminates. */
#define SERVICE_NAME "exeunt-checkpoints"

/* That which was last let in. The owner is one of its members. */
static struct group *owning_group;

struct port {
    char text[MPI_MAX_PORT_NAME];
};

static struct port port_of(struct process_id process)
{
    struct port port;
    snprintf(port.text, sizeof port.text, "%" PRIx64 ":%" PRIu64, process.world, process.rank);
    return port;
}

static void remember(struct group *group)
{
    group_retain(group);
    if (owning_group)
        group_release(owning_group);
    owning_group = group;
}

bool ownership_is_owner_lost(const struct comm *comm)
{
    /* Rank 0 may publish the name and fail before this process hears of that. */
    if (!owning_group)
        remember(comm->group);
    return group_next_terminated(owning_group, 0) < owning_group->size;
}

static bool includes_owner(const struct group *group)
{
    struct port owner;
    if (pmi_publish_name(SERVICE_NAME, port_of(group_member_id(group, 0)).text) ||
        !pmi_lookup_name(SERVICE_NAME, owner.text))
        return true;
    for (int rank = 0; rank < group->size; rank++)
        if (strcmp(port_of(group_member_id(group, rank)).text, owner.text) == 0)
            return true;
    return false;
}

static int check_at_rank_0(const struct comm *comm, bool is_owner_lost)
{
    if (pmi_features()->keeps_names) {
        if (includes_owner(comm->group) || is_owner_lost)
            return MPI_SUCCESS;
        return error_detail(MPI_ERR_COMM,
                            "other processes of this job use checkpoints, and a job has one series "
                            "of them: save on one communicator that includes them all");
    }
    /* Two such communicators have a process in common, which saves on one at a time. */
    if (2 * (uint32_t)comm->size > launch_info->size || is_owner_lost)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_COMM,
                        "comm has %d of the job's %" PRIu32
                        " ranks, but without mpiexec checkpoints need more "
                        "than half of them",
                        comm->size, launch_info->size);
}

int ownership_claim(struct comm *comm, bool is_owner_lost)
{
    /* Every rank takes part each time, since they need not agree on whether an earlier claim has succeeded.
     */
    static uint64_t checked_comm_id;
    int error = MPI_SUCCESS;
    if (comm->rank == 0 && comm->id != checked_comm_id) {
        error = check_at_rank_0(comm, is_owner_lost);
        checked_comm_id = error ? 0 : comm->id;
    }
    error = shared_error(comm, error);
    if (!error)
        remember(comm->group);
    return error;
}
