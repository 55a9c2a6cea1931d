/* The algorithms in which every member gets a block from every other. */
#include "core/coll/algorithms.h"

enum {
    BATCH = 64,       /* peers that one member talks to at a time */
    DIRECT_RANKS = 4, /* up to here an allgather takes one round */
    RING_BLOCK_BYTES = 64 * 1024,
    BRUCK_RANKS = 16,
    BRUCK_BLOCK_BYTES = 256,
};

static int rank_at(const struct team *team, int distance)
{
    int rank = team->rank + distance;
    return rank < 0 ? rank + team->size : rank >= team->size ? rank - team->size : rank;
}

static void exchange_batch(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                           const struct blocks_view *receive, int first, int end)
{
    for (int distance = first; send && distance < end; distance++) {
        int rank = rank_at(team, distance);
        if (buffer_bytes(block_at(send, rank)))
            schedule_send(schedule, team_place(team, rank), block_at(send, rank));
    }
    for (int distance = first; receive && distance < end; distance++) {
        int rank = team->rank < 0 ? distance - 1 : rank_at(team, -distance);
        if (buffer_bytes(block_at(receive, rank)))
            schedule_receive(schedule, team_place(team, rank), block_at(receive, rank));
    }
}

void algorithm_exchange(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                        const struct blocks_view *receive)
{
    /* Two groups of different sizes have no common batches. */
    int end = team->rank < 0 ? team->size + 1 : team->size, batch = team->rank < 0 ? team->size : BATCH;
    for (int first = 1; first < end; first += batch) {
        exchange_batch(schedule, team, send, receive, first, first + batch < end ? first + batch : end);
        schedule_wait(schedule);
    }
}

/* The member copies its own block while the others travel. */
static void exchange_and_copy(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *send, const struct blocks_view *receive)
{
    bool at_once = team->size <= BATCH;
    if (at_once)
        exchange_batch(schedule, team, send, receive, 1, team->size);
    schedule_copy(schedule, block_at(send, team->rank), block_at(receive, team->rank));
    if (at_once)
        schedule_wait(schedule);
    else
        algorithm_exchange(schedule, team, send, receive);
}

static void allgather_ring(struct schedule *schedule, const struct team *team, const struct blocks_view *all)
{
    for (int round = 0; round < team->size - 1; round++) {
        schedule_send(schedule, team_place(team, rank_at(team, 1)), block_at(all, rank_at(team, -round)));
        schedule_receive(schedule, team_place(team, rank_at(team, -1)),
                         block_at(all, rank_at(team, -round - 1)));
        schedule_wait(schedule);
    }
}

/* The bytes of the first `count` blocks from this member's own on. */
static MPI_Count bytes_of_run(const struct team *team, const struct blocks_view *all, int count)
{
    if (!all->varied)
        return count * buffer_bytes(block_at(all, 0));
    MPI_Count bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += buffer_bytes(block_at(all, rank_at(team, i)));
    return bytes;
}

/* Bruck's algorithm: what a member holds doubles with each round. */
static void allgather_doubling(struct schedule *schedule, const struct team *team,
                               const struct blocks_view *all, MPI_Count total)
{
    struct buffer packed = schedule_bytes(schedule, total);
    MPI_Count offset = bytes_of_run(team, all, 1);
    schedule_copy(schedule, block_at(all, team->rank), packed);
    for (int held = 1; held < team->size; held *= 2) {
        int count = held < team->size - held ? held : team->size - held;
        schedule_send(schedule, team_place(team, rank_at(team, -held)),
                      buffer_slice(packed, 0, bytes_of_run(team, all, count)));
        schedule_receive(
            schedule, team_place(team, rank_at(team, held)),
            buffer_slice(packed, bytes_of_run(team, all, held), bytes_of_run(team, all, held + count)));
        schedule_wait(schedule);
    }
    for (int i = 1; i < team->size; i++) {
        struct buffer block = block_at(all, rank_at(team, i));
        schedule_copy(schedule, buffer_slice(packed, offset, offset + buffer_bytes(block)), block);
        offset += buffer_bytes(block);
    }
}

void algorithm_allgather(struct schedule *schedule, const struct team *team, struct buffer mine,
                         const struct blocks_view *all)
{
    if (team->size <= DIRECT_RANKS || team->oversubscribed) {
        struct blocks_view repeated = blocks_repeated(mine);
        exchange_and_copy(schedule, team, &repeated, all);
        return;
    }
    MPI_Count total = bytes_of_run(team, all, team->size);
    schedule_copy(schedule, mine, block_at(all, team->rank));
    if (total / team->size >= RING_BLOCK_BYTES)
        allgather_ring(schedule, team, all);
    else if (total)
        allgather_doubling(schedule, team, all, total);
}

/* Moves the runs of blocks whose index has this bit between their places and a message. */
static MPI_Count shuffle(struct schedule *schedule, struct buffer blocks, struct buffer message, int size,
                         int bit, bool outgoing)
{
    MPI_Count each = blocks.count / size, used = 0;
    for (int first = bit; first < size; first += 2 * bit) {
        struct buffer run =
            buffer_slice(blocks, first * each, (first + bit < size ? first + bit : size) * each);
        struct buffer slot = buffer_slice(message, used, used + run.count);
        schedule_copy(schedule, outgoing ? run : slot, outgoing ? slot : run);
        used += run.count;
    }
    return used;
}

/* Bruck's algorithm: a block covers its distance one binary digit at a time. */
static void alltoall_by_digits(struct schedule *schedule, const struct team *team,
                               const struct blocks_view *send, const struct blocks_view *receive,
                               MPI_Count each)
{
    int size = team->size;
    struct buffer blocks = schedule_bytes(schedule, size * each);
    struct buffer out = schedule_bytes(schedule, size / 2 * each),
                  in = schedule_bytes(schedule, size / 2 * each);
    for (int i = 0; i < size; i++)
        schedule_copy(schedule, block_at(send, rank_at(team, i)),
                      buffer_slice(blocks, i * each, (i + 1) * each));
    for (int bit = 1; bit < size; bit *= 2) {
        MPI_Count bytes = shuffle(schedule, blocks, out, size, bit, true);
        schedule_send(schedule, team_place(team, rank_at(team, bit)), buffer_slice(out, 0, bytes));
        schedule_receive(schedule, team_place(team, rank_at(team, -bit)), buffer_slice(in, 0, bytes));
        schedule_wait(schedule);
        shuffle(schedule, blocks, in, size, bit, false);
    }
    for (int i = 0; i < size; i++)
        schedule_copy(schedule, buffer_slice(blocks, i * each, (i + 1) * each),
                      block_at(receive, rank_at(team, -i)));
}

/* In each round the members swap blocks in pairs, so one block of extra memory is enough. */
static void alltoall_in_place(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *all)
{
    MPI_Count largest = 0;
    for (int rank = 0; rank < team->size; rank++)
        if (buffer_bytes(block_at(all, rank)) > largest)
            largest = buffer_bytes(block_at(all, rank));
    struct buffer saved = schedule_bytes(schedule, largest);
    for (int round = 0; round < team->size; round++) {
        int partner = (round - team->rank + team->size) % team->size;
        struct buffer block = block_at(all, partner);
        if (partner == team->rank || !buffer_bytes(block))
            continue;
        schedule_copy(schedule, block, saved);
        schedule_send(schedule, team_place(team, partner), buffer_slice(saved, 0, buffer_bytes(block)));
        schedule_receive(schedule, team_place(team, partner), block);
        schedule_wait(schedule);
    }
}

void algorithm_alltoall(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                        const struct blocks_view *receive)
{
    MPI_Count each = receive->varied ? 0 : buffer_bytes(block_at(receive, 0));
    if (each && each <= BRUCK_BLOCK_BYTES && team->size >= BRUCK_RANKS && !team->oversubscribed) {
        alltoall_by_digits(schedule, team, send ? send : receive, receive, each);
    } else if (!send) {
        alltoall_in_place(schedule, team, receive);
    } else {
        exchange_and_copy(schedule, team, send, receive);
    }
}
