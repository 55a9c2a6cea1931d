#include "core/coll/alltoall.h"

#include "base/memory.h"
#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/direct_exchange.h"
#include "core/coll/gather_scatter_algorithms.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/slot_movement.h"
#include "core/coll/team.h"
#include "core/coll/team_hierarchy.h"

/* Moves the runs of blocks whose index has this bit into a message, or out of it. Returns their size. */
static MPI_Count pack_or_unpack(struct schedule *schedule, struct buffer blocks, struct buffer message,
                                int size, int bit, bool packs)
{
    MPI_Count each = blocks.count / size;
    MPI_Count used = 0;
    for (int first = bit; first < size; first += 2 * bit) {
        struct buffer run =
            buffer_slice(blocks, first * each, (first + bit < size ? first + bit : size) * each);
        struct buffer slot = buffer_slice(message, used, used + run.count);
        schedule_copy(schedule, packs ? run : slot, packs ? slot : run);
        used += run.count;
    }
    return used;
}

/* Bruck's algorithm: a block covers its distance one binary digit at a time. */
static void alltoall_bruck(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                           const struct blocks_view *receive, MPI_Count each)
{
    int size = team->size;
    struct buffer blocks = scratch_bytes(schedule, size * each);
    struct buffer out = scratch_bytes(schedule, size / 2 * each);
    struct buffer in = scratch_bytes(schedule, size / 2 * each);
    for (int i = 0; i < size; i++)
        schedule_copy(schedule, block_at(send, team_rank_at(team, i)),
                      buffer_slice(blocks, i * each, (i + 1) * each));
    for (int bit = 1; bit < size; bit *= 2) {
        MPI_Count bytes = pack_or_unpack(schedule, blocks, out, size, bit, true);
        schedule_send(schedule, team_peer(team, team_rank_at(team, bit)), buffer_slice(out, 0, bytes));
        schedule_receive(schedule, team_peer(team, team_rank_at(team, -bit)), buffer_slice(in, 0, bytes));
        schedule_wait(schedule);
        pack_or_unpack(schedule, blocks, in, size, bit, false);
    }
    for (int i = 0; i < size; i++)
        schedule_copy(schedule, buffer_slice(blocks, i * each, (i + 1) * each),
                      block_at(receive, team_rank_at(team, -i)));
}

/* In each round the members swap blocks in pairs, so one block of extra memory is enough. */
static void alltoall_in_place(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *all)
{
    MPI_Count largest = 0;
    for (int rank = 0; rank < team->size; rank++)
        if (buffer_bytes(block_at(all, rank)) > largest)
            largest = buffer_bytes(block_at(all, rank));
    struct buffer saved = scratch_bytes(schedule, largest);
    for (int round = 0; round < team->size; round++) {
        int partner = (round - team->rank + team->size) % team->size;
        struct buffer block = block_at(all, partner);
        if (partner == team->rank || !buffer_bytes(block))
            continue;
        schedule_copy(schedule, block, saved);
        schedule_send(schedule, team_peer(team, partner), buffer_slice(saved, 0, buffer_bytes(block)));
        schedule_receive(schedule, team_peer(team, partner), block);
        schedule_wait(schedule);
    }
}

/* `rows` has a row for each member of this host, with its blocks host by host. Afterwards each row has the
 * blocks for that member instead. */
static void exchange_among_leaders(struct schedule *schedule, const struct team *team, struct buffer rows,
                                   MPI_Count each)
{
    const struct team_hierarchy *hierarchy = team->hierarchy;
    int host_count = hierarchy->leaders.size;
    int members = hierarchy->host.size;
    struct buffer out = scratch_bytes(schedule, rows.count);
    struct buffer in = scratch_bytes(schedule, rows.count);
    MPI_Count *lengths = memory_zeroed(2 * (size_t)host_count, sizeof *lengths);
    MPI_Count *starts = lengths + host_count;
    for (int host = 0; host < host_count; host++) {
        MPI_Count first = team_hierarchy_ranks_before(hierarchy, host) * each;
        MPI_Count width = team_hierarchy_ranks_before(hierarchy, host + 1) * each - first;
        starts[host] = members * first;
        lengths[host] = members * width;
        for (MPI_Count row = 0; row < members; row++) {
            MPI_Count from = row * team->size * each + first;
            MPI_Count to = starts[host] + row * width;
            schedule_copy(schedule, buffer_slice(rows, from, from + width),
                          buffer_slice(out, to, to + width));
        }
    }
    struct blocks_view send = blocks_of_bytes(out.address, lengths, starts);
    struct blocks_view receive = blocks_of_bytes(in.address, lengths, starts);
    direct_exchange_and_copy(schedule, &hierarchy->leaders, &send, &receive);
    schedule_transpose(schedule, in, rows, team->size, members);
    free(lengths);
}

/* One message goes from each host to each other, and each block crosses the network once. */
static void alltoall_by_host(struct schedule *schedule, const struct team *team,
                             const struct blocks_view *send, const struct blocks_view *receive,
                             MPI_Count each)
{
    const struct team *host = &team->hierarchy->host;
    int *order = team_hierarchy_order(team->hierarchy);
    MPI_Count row_bytes = team->size * each;
    struct buffer rows = scratch_bytes(schedule, host->rank == 0 ? host->size * row_bytes : row_bytes);
    struct buffer own_row = buffer_slice(rows, 0, row_bytes);
    struct blocks_view by_member = blocks_even(rows.address, row_bytes, rows.datatype);
    blocks_pack(schedule, send, order, team->size, own_row);
    algorithm_gather(schedule, host, own_row, &by_member, 0);
    if (host->rank == 0)
        exchange_among_leaders(schedule, team, rows, each);
    algorithm_scatter(schedule, host, &by_member, own_row, 0);
    blocks_unpack(schedule, own_row, receive, order, team->size);
    free(order);
}

void algorithm_alltoall(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                        const struct blocks_view *receive)
{
    const struct collective_thresholds *thresholds = schedule->thresholds;
    MPI_Count each = receive->varied ? 0 : buffer_bytes(block_at(receive, 0));
    /* Saving messages means moving each block several times, which pays for many small blocks. */
    bool saves_messages = each > 0 && each <= thresholds->alltoall_bruck_max_bytes &&
                          team->size >= thresholds->alltoall_bruck_min_ranks && !team->oversubscribed;
    if (each > 0 && send && slots_pay_in_alltoall(schedule, team, team->size * each)) {
        slot_alltoall(schedule, team->tree, send, receive);
    } else if (saves_messages && team->hierarchy &&
               each * team->size <=
                   thresholds->alltoall_leader_max_bytes / team->hierarchy->largest_host_size) {
        alltoall_by_host(schedule, team, send ? send : receive, receive, each);
    } else if (saves_messages) {
        alltoall_bruck(schedule, team, send ? send : receive, receive, each);
    } else if (!send) {
        alltoall_in_place(schedule, team, receive);
    } else {
        direct_exchange_and_copy(schedule, team, send, receive);
    }
}

static int alltoall(struct blocks_view send, struct blocks_view receive, struct comm *comm,
                    const struct coll_form *form)
{
    bool in_place = is_in_place(send.address, comm);
    int error = arguments_check_blocks("recv", &receive, comm->peers->size);
    if (!error && !in_place)
        error = arguments_check_blocks("send", &send, comm->peers->size);
    if (!error && !in_place)
        error = arguments_check_not_aliased(block_at(&send, 0), block_at(&receive, 0));
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (comm->inter)
        direct_exchange(schedule, &peers, &send, &receive);
    else
        algorithm_alltoall(schedule, &peers, in_place ? NULL : &send, &receive);
    return coll_end(schedule, form);
}

int coll_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                  MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                  const struct coll_form *form)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form);
}

int coll_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   struct datatype *sendtype, void *recvbuf, struct counts recvcounts, struct counts rdispls,
                   struct datatype *recvtype, struct comm *comm, const struct coll_form *form)
{
    return alltoall(blocks_varied(sendbuf, sendcounts, sdispls, sendtype, NULL),
                    blocks_varied(recvbuf, recvcounts, rdispls, recvtype, NULL), comm, form);
}

int coll_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   const MPI_Datatype *sendtypes, void *recvbuf, struct counts recvcounts,
                   struct counts rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                   const struct coll_form *form)
{
    return alltoall(blocks_varied(sendbuf, sendcounts, sdispls, NULL, sendtypes),
                    blocks_varied(recvbuf, recvcounts, rdispls, NULL, recvtypes), comm, form);
}
