/* Barrier and broadcast. */
#include "core/coll/algorithms.h"

/* From here on a broadcast is limited by bandwidth, and is split among the members. */
enum { SPLIT_BCAST_BYTES = 512 * 1024, SPLIT_BCAST_RANKS = 8 };

static void signal_root(struct schedule *schedule, const struct team *team)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    if (team->rank)
        schedule_send(schedule, team_place(team, 0), nothing);
    for (int rank = 1; team->rank == 0 && rank < team->size; rank++)
        schedule_receive(schedule, team_place(team, rank), nothing);
    schedule_wait(schedule);
}

void algorithm_barrier(struct schedule *schedule, const struct team *team)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    if (team->hierarchy || (team->oversubscribed && team->size > 2)) {
        const struct team *host = team->hierarchy ? &team->hierarchy->host : team;
        signal_root(schedule, host);
        if (team->hierarchy && host->rank == 0)
            algorithm_barrier(schedule, &team->hierarchy->leaders);
        algorithm_bcast(schedule, host, nothing, 0);
        return;
    }
    for (int distance = 1; distance < team->size; distance *= 2) {
        schedule_send(schedule, team_place(team, (team->rank + distance) % team->size), nothing);
        schedule_receive(schedule, team_place(team, (team->rank - distance + team->size) % team->size),
                         nothing);
        schedule_wait(schedule);
    }
}

static void bcast_flat(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    if (team->rank != root)
        schedule_receive(schedule, team_place(team, root), buffer);
    for (int i = 1; team->rank == root && i < team->size; i++)
        schedule_send(schedule, team_place(team, (root + i) % team->size), buffer);
    schedule_wait(schedule);
}

static void bcast_binomial(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    int size = team->size, position = (team->rank - root + size) % size, span = 1;
    while (span < size && !(position & span))
        span *= 2;
    if (position) {
        schedule_receive(schedule, team_place(team, (position - span + root) % size), buffer);
        schedule_wait(schedule);
    }
    for (span /= 2; span; span /= 2)
        if (position + span < size)
            schedule_send(schedule, team_place(team, (position + span + root) % size), buffer);
    schedule_wait(schedule);
}

/* Scatters equal pieces and gathers them everywhere. The few bytes that are left over go down the tree. */
static void bcast_split(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    MPI_Count bytes = buffer_bytes(buffer), piece = bytes / team->size;
    bool dense = buffer.datatype->dense;
    struct buffer packed =
        dense ? buffer_of_bytes(buffer_start(&buffer), bytes) : schedule_bytes(schedule, bytes);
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
    const struct hierarchy *hierarchy = team->hierarchy;
    const struct team *host = &hierarchy->host;
    int root_host = hierarchy->host_of[root], local_root = 0;
    bool is_root_host = root_host == hierarchy->leaders.rank;
    while (is_root_host && team_place(host, local_root) != root)
        local_root++;
    if (local_root)
        algorithm_bcast(schedule, host, buffer, local_root);
    if (host->rank == 0)
        algorithm_bcast(schedule, &hierarchy->leaders, buffer, root_host);
    if (!local_root)
        algorithm_bcast(schedule, host, buffer, 0);
}

void algorithm_bcast(struct schedule *schedule, const struct team *team, struct buffer buffer, int root)
{
    if (team->hierarchy)
        bcast_by_host(schedule, team, buffer, root);
    else if (team->oversubscribed || team->size <= 3)
        bcast_flat(schedule, team, buffer, root);
    else if (team->size >= SPLIT_BCAST_RANKS && buffer_bytes(buffer) >= SPLIT_BCAST_BYTES)
        bcast_split(schedule, team, buffer, root);
    else
        bcast_binomial(schedule, team, buffer, root);
}
