#include "core/coll/bcast.h"

#include "core/coll/allgather.h"
#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/gather_scatter_algorithms.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/slot_movement.h"
#include "core/coll/team.h"
#include "core/coll/team_hierarchy.h"

static ALWAYS_INLINE void bcast_linear(struct schedule *schedule, const struct team *team,
                                       struct buffer buffer, int root)
{
    if (team->rank != root)
        schedule_receive(schedule, team_peer(team, root), buffer);
    for (int i = 1; team->rank == root && i < team->size; i++)
        schedule_send(schedule, team_peer(team, team_rank_at(team, i)), buffer);
    schedule_wait(schedule);
}

static void bcast_binomial(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    int size = team->size;
    int position = (team->rank - root + size) % size; /* in the tree, whose root is at 0 */
    int distance = 1;                                 /* to the parent: the lowest bit of the position */
    while (distance < size && !(position & distance))
        distance *= 2;
    if (position) {
        schedule_receive(schedule, team_peer(team, (position - distance + root) % size), buffer);
        schedule_wait(schedule);
    }
    for (distance /= 2; distance; distance /= 2)
        if (position + distance < size)
            schedule_send(schedule, team_peer(team, (position + distance + root) % size), buffer);
    schedule_wait(schedule);
}

/* Scatters equal pieces and gathers them everywhere. The few bytes that are left over go down the tree. */
static void bcast_scatter_allgather(struct schedule *schedule, const struct team *team, struct buffer buffer,
                                    int root)
{
    MPI_Count bytes = buffer_bytes(buffer);
    MPI_Count piece = bytes / team->size;
    bool dense = buffer.datatype->dense;
    struct buffer packed =
        dense ? buffer_of_bytes(buffer_start(&buffer), bytes) : scratch_bytes(schedule, bytes);
    struct blocks_view pieces = blocks_even(packed.address, piece, packed.datatype);
    if (!dense && team->rank == root)
        schedule_copy(schedule, buffer, packed);
    algorithm_scatter(schedule, team, &pieces, block_at(&pieces, team->rank), root);
    algorithm_allgather(schedule, team, block_at(&pieces, team->rank), &pieces);
    if (bytes % team->size)
        bcast_binomial(schedule, team, buffer_slice(packed, piece * team->size, bytes), root);
    if (!dense && team->rank != root)
        schedule_copy(schedule, packed, buffer);
}

static void bcast_by_host(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    const struct team_hierarchy *hierarchy = team->hierarchy;
    const struct team *host = &hierarchy->host;
    int root_host = team_hierarchy_host_of(hierarchy, root);
    /* A root that is not the leader of its host serves that host first, which includes the leader. */
    int local_root = root_host == hierarchy->leaders.rank ? team_find_peer(host, root) : 0;
    if (local_root)
        algorithm_bcast(schedule, host, buffer, local_root);
    if (host->rank == 0)
        algorithm_bcast(schedule, &hierarchy->leaders, buffer, root_host);
    if (!local_root)
        algorithm_bcast(schedule, host, buffer, 0);
}

static ALWAYS_INLINE void issue_bcast(struct schedule *schedule, const struct team *team,
                                      struct buffer buffer, int root)
{
    const struct collective_thresholds *thresholds = schedule->thresholds;
    if (team->hierarchy)
        bcast_by_host(schedule, team, buffer, root);
    else if (team->tree)
        slot_bcast(schedule, team->tree, buffer, root);
    else if (team->oversubscribed || team->size <= thresholds->bcast_linear_max_ranks)
        bcast_linear(schedule, team, buffer, root);
    else if (team->size >= thresholds->bcast_scatter_min_ranks &&
             buffer_bytes(buffer) >= thresholds->bcast_scatter_min_bytes)
        bcast_scatter_allgather(schedule, team, buffer, root);
    else
        bcast_binomial(schedule, team, buffer, root);
}

void algorithm_bcast(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    issue_bcast(schedule, team, buffer, root);
}

int coll_bcast(void *buffer, MPI_Count count, struct datatype *datatype, int root, struct comm *comm,
               const struct coll_form *form)
{
    struct buffer data = {buffer, count, datatype};
    int error = arguments_check_root(root, comm);
    if (!error && root != MPI_PROC_NULL)
        error = arguments_check_buffer("", &data);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, form);
    struct team local = team_local(schedule);
    if (root == MPI_PROC_NULL || !buffer_bytes(data))
        return coll_end(schedule, form);
    if (root == MPI_ROOT) {
        schedule_send(schedule, coll_remote_offset(comm), data);
        return coll_end(schedule, form);
    }
    if (comm->inter && local.rank == 0) {
        schedule_receive(schedule, coll_remote_offset(comm) + root, data);
        schedule_wait(schedule);
    }
    issue_bcast(schedule, &local, data, comm->inter ? 0 : root);
    return coll_end(schedule, form);
}
