#include "core/coll/allgather.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/direct_exchange.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team.h"

enum {
    DIRECT_MAX_RANKS = 4, /* up to here an allgather takes one round */
    /* The ring takes more rounds than Bruck's algorithm, but packs nothing. */
    RING_MIN_BLOCK_BYTES = 64 * 1024,
};

static void allgather_ring(struct schedule *schedule, const struct team *team, const struct blocks_view *all)
{
    for (int round = 0; round < team->size - 1; round++) {
        schedule_send(schedule, team_peer(team, team_rank_at(team, 1)),
                      block_at(all, team_rank_at(team, -round)));
        schedule_receive(schedule, team_peer(team, team_rank_at(team, -1)),
                         block_at(all, team_rank_at(team, -round - 1)));
        schedule_wait(schedule);
    }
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

void algorithm_allgather(struct schedule *schedule, const struct team *team, struct buffer mine,
                         const struct blocks_view *all)
{
    if (team->size <= DIRECT_MAX_RANKS || team->oversubscribed) {
        struct blocks_view repeated = blocks_repeated(mine);
        direct_exchange_and_copy(schedule, team, &repeated, all);
        return;
    }
    MPI_Count total = bytes_of_blocks(team, all, team->size);
    schedule_copy(schedule, mine, block_at(all, team->rank));
    if (total / team->size >= RING_MIN_BLOCK_BYTES)
        allgather_ring(schedule, team, all);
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
