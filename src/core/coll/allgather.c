#include "core/coll/allgather.h"

#include "base/memory.h"
#include "core/coll/argument_checks.h"
#include "core/coll/bcast.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/direct_exchange.h"
#include "core/coll/gather_scatter_algorithms.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/slot_movement.h"
#include "core/coll/team.h"
#include "core/coll/team_hierarchy.h"

#include <sys/param.h>

/* The ring goes through the ranks host by host, so each block enters each host once. */
static void allgather_ring(struct schedule *schedule, const struct team *team, const struct blocks_view *all)
{
    struct team ring = team_of_range(0, team->size, team->rank); /* whose peers are ranks of the team */
    if (team->hierarchy)
        ring = team_of_list(team_hierarchy_order(team->hierarchy), team->size, team->rank);
    int next = team_peer(team, team_peer(&ring, team_rank_at(&ring, 1)));
    int previous = team_peer(team, team_peer(&ring, team_rank_at(&ring, -1)));
    for (int round = 0; round < team->size - 1; round++) {
        schedule_send(schedule, next, block_at(all, team_peer(&ring, team_rank_at(&ring, -round))));
        schedule_receive(schedule, previous,
                         block_at(all, team_peer(&ring, team_rank_at(&ring, -round - 1))));
        schedule_wait(schedule);
    }
    free(ring.peers);
}

/* The bytes of the first `count` blocks from this member's own on. */
static MPI_Count bytes_of_blocks(const struct team *team, const struct blocks_view *all, int count)
{
    if (!all->varied)
        return count * buffer_bytes(block_at(all, 0));
    MPI_Count bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += buffer_bytes(block_at(all, team_rank_at(team, i)));
    return bytes;
}

/* Bruck's algorithm: what a member holds doubles with each round. */
static void allgather_bruck(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                            MPI_Count total)
{
    struct buffer packed = scratch_bytes(schedule, total);
    MPI_Count offset = bytes_of_blocks(team, all, 1);
    schedule_copy(schedule, block_at(all, team->rank), packed);
    for (int held = 1; held < team->size; held *= 2) {
        int count = held < team->size - held ? held : team->size - held;
        schedule_send(schedule, team_peer(team, team_rank_at(team, -held)),
                      buffer_slice(packed, 0, bytes_of_blocks(team, all, count)));
        schedule_receive(
            schedule, team_peer(team, team_rank_at(team, held)),
            buffer_slice(packed, bytes_of_blocks(team, all, held), bytes_of_blocks(team, all, held + count)));
        schedule_wait(schedule);
    }
    for (int i = 1; i < team->size; i++) {
        struct buffer block = block_at(all, team_rank_at(team, i));
        schedule_copy(schedule, buffer_slice(packed, offset, offset + buffer_bytes(block)), block);
        offset += buffer_bytes(block);
    }
}

/* The blocks of this host's members go to its leader's `packed`, from `first` on. */
static void gather_at_leader(struct schedule *schedule, const struct team *host,
                             const struct blocks_view *all, struct buffer packed, MPI_Count first)
{
    struct buffer mine = block_at(all, team_peer(host, host->rank));
    if (!all->varied) {
        struct blocks_view blocks =
            blocks_even(buffer_slice(packed, first, first).address, buffer_bytes(mine), packed.datatype);
        algorithm_gather(schedule, host, mine, &blocks, 0);
        return;
    }
    if (host->rank != 0 && buffer_bytes(mine))
        schedule_send(schedule, team_peer(host, 0), mine);
    for (int rank = 0; host->rank == 0 && rank < host->size; rank++) {
        struct buffer room =
            buffer_slice(packed, first, first + buffer_bytes(block_at(all, team_peer(host, rank))));
        if (rank == 0)
            schedule_copy(schedule, mine, room);
        else if (room.count)
            schedule_receive(schedule, team_peer(host, rank), room);
        first += room.count;
    }
    schedule_wait(schedule);
}

/* Only the leaders talk to other hosts. The blocks travel packed, host by host. */
static void allgather_by_host(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *all, MPI_Count total)
{
    const struct team_hierarchy *hierarchy = team->hierarchy;
    const struct team *leaders = &hierarchy->leaders;
    int *order = team_hierarchy_order(hierarchy);
    MPI_Count *lengths = memory_zeroed(2 * (size_t)leaders->size + 1, sizeof *lengths); /* by host */
    MPI_Count *starts = lengths + leaders->size;
    for (int host = 0, i = 0; host < leaders->size; host++) {
        for (int end = team_hierarchy_ranks_before(hierarchy, host + 1); i < end; i++)
            lengths[host] += buffer_bytes(block_at(all, order[i]));
        starts[host + 1] = starts[host] + lengths[host];
    }
    struct buffer packed = scratch_bytes(schedule, total);
    struct blocks_view of_hosts = blocks_of_bytes(packed.address, lengths, starts);
    gather_at_leader(schedule, &hierarchy->host, all, packed, starts[leaders->rank]);
    if (hierarchy->host.rank == 0)
        algorithm_allgather(schedule, leaders, block_at(&of_hosts, leaders->rank), &of_hosts);
    algorithm_bcast(schedule, &hierarchy->host, packed, 0);
    blocks_unpack(schedule, packed, all, order, team->size);
    free(lengths);
    free(order);
}

static MPI_Count largest_block(const struct team *team, const struct blocks_view *all)
{
    MPI_Count largest = buffer_bytes(block_at(all, 0));
    for (int rank = 1; all->varied && rank < team->size; rank++)
        largest = MAX(largest, buffer_bytes(block_at(all, rank)));
    return largest;
}

void algorithm_allgather(struct schedule *schedule, const struct team *team, struct buffer mine,
                         const struct blocks_view *all)
{
    if (team->tree && slots_pay_among_all(schedule, team, largest_block(team, all))) {
        slot_allgather(schedule, team->tree, mine, all);
        return;
    }
    if (team->size <= schedule->thresholds->allgather_direct_max_ranks || team->oversubscribed) {
        struct blocks_view repeated = blocks_repeated(mine);
        direct_exchange_and_copy(schedule, team, &repeated, all);
        return;
    }
    MPI_Count total = bytes_of_blocks(team, all, team->size);
    schedule_copy(schedule, mine, block_at(all, team->rank));
    /* The ring takes the most rounds, but packs nothing. */
    if (total / team->size >= schedule->thresholds->allgather_ring_min_bytes)
        allgather_ring(schedule, team, all);
    else if (total && team->hierarchy)
        allgather_by_host(schedule, team, all, total);
    else if (total)
        allgather_bruck(schedule, team, all, total);
}

static int allgather(struct buffer mine, struct blocks_view all, struct comm *comm,
                     const struct coll_form *form)
{
    bool in_place = is_in_place(mine.address, comm);
    int error = arguments_check_blocks("recv", &all, comm->peers->size);
    if (!error && !in_place)
        error = arguments_check_buffer("send", &mine);
    if (!error && !in_place && !comm->inter)
        error = arguments_check_not_aliased(mine, block_at(&all, comm->rank));
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (comm->inter) {
        struct blocks_view repeated = blocks_repeated(mine);
        direct_exchange(schedule, &peers, &repeated, &all);
    } else {
        algorithm_allgather(schedule, &peers, in_place ? block_at(&all, comm->rank) : mine, &all);
    }
    return coll_end(schedule, form);
}

int coll_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                   MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                   const struct coll_form *form)
{
    return allgather((struct buffer){(void *)sendbuf, sendcount, sendtype},
                     blocks_even(recvbuf, recvcount, recvtype), comm, form);
}

int coll_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                    struct counts recvcounts, struct counts displs, struct datatype *recvtype,
                    struct comm *comm, const struct coll_form *form)
{
    return allgather((struct buffer){(void *)sendbuf, sendcount, sendtype},
                     blocks_varied(recvbuf, recvcounts, displs, recvtype, NULL), comm, form);
}
