#include "core/checkpoint/copy_repair.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/checkpoint/part_transfer.h"
#include "core/coll/internal_collectives.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>

/* The inventory is taken for so many ranks at a time, so that its memory does not grow with the communicator.
 */
enum { INVENTORY_RANKS = 2048 };

/* What the stores have of one rank's part. Each store's leader fills in what it has, and the largest counts.
 */
struct whereabouts {
    int64_t bytes; /* 0 if no store has it */
    int64_t has_first_copy;
    int64_t holder_plus_one; /* 0 without the second copy */
    int64_t keeper;          /* the leader of some store that has it */
};

struct inventory {
    int64_t rank_count; /* of the checkpoint; 0 if no store has any part */
    struct whereabouts parts[];
};

/* The transfers that bring back the first copies, and then the second. */
struct repair {
    struct part_transfers firsts, seconds;
};

/* A checkpoint of more ranks may have left only parts beyond the communicator. */
static int64_t find_rank_count(uint64_t id)
{
    int rank_limit = store_rank_limit();
    for (int rank = 0; rank < rank_limit; rank++) {
        struct slot_label label = store_find(rank, id);
        if (label.id)
            return (int64_t)label.rank_count;
    }
    return 0;
}

static void list_own_store(const struct survey *survey, uint64_t id, int first, int count,
                           struct whereabouts *parts)
{
    int rank_limit = store_rank_limit();
    for (int rank = first; rank < first + count && rank < rank_limit; rank++) {
        struct slot_label label = store_find(rank, id);
        if (label.id)
            parts[rank - first] =
                (struct whereabouts){.bytes = (int64_t)label.bytes,
                                     .has_first_copy = placement_has_first_copy(&survey->placement, rank),
                                     .holder_plus_one = placement_holder_here(&survey->placement, rank) + 1,
                                     .keeper = survey->comm->rank};
    }
}

static void plan_for_part(const struct survey *survey, int rank, const struct whereabouts *part,
                          struct repair *repair)
{
    const struct placement *placement = &survey->placement;
    int self = survey->comm->rank;
    struct part_transfer transfer = {.part = rank, .bytes = (uint64_t)part->bytes};
    if (!part->has_first_copy) {
        /* Holders share the work that would otherwise be their leader's. */
        transfer.sender = (int)(part->holder_plus_one ? part->holder_plus_one - 1 : part->keeper);
        transfer.receiver = rank;
        repair->firsts.exist = true;
        if (transfer.sender == self || rank == self)
            part_transfers_add(&repair->firsts, transfer);
    }
    if (!part->holder_plus_one && placement->next.count > 0) {
        transfer.sender = rank;
        transfer.receiver =
            rank == self ? placement_holder_of(placement, rank) : placement_holder_here(placement, rank);
        repair->seconds.exist = true;
        if (transfer.receiver == self || rank == self)
            part_transfers_add(&repair->seconds, transfer);
    }
}

/* Collective. It stops at the first rank whose part is lost. */
static int plan_for_ranks(const struct survey *survey, uint64_t id, int first, int count,
                          struct repair *repair, int *lost_rank)
{
    struct comm *comm = survey->comm;
    size_t bytes = sizeof(struct inventory) + (size_t)count * sizeof(struct whereabouts);
    struct inventory *inventory = memory_zeroed(1, bytes);
    if (survey->leads_store && first == 0)
        inventory->rank_count = find_rank_count(id);
    if (survey->leads_store)
        list_own_store(survey, id, first, count, inventory->parts);
    int error = coll_scope_allreduce(MPI_IN_PLACE, inventory, (MPI_Count)(bytes / sizeof(int64_t)),
                                     MPI_INT64_T, MPI_MAX, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (!error && inventory->rank_count && inventory->rank_count != comm->size)
        error = error_detail(MPI_ERR_COMM,
                             "checkpoint %" PRIu32 " was saved by %" PRId64 " ranks, but comm has %d",
                             checkpoint_number(id), inventory->rank_count, comm->size);
    for (int i = 0; !error && i < count && *lost_rank == NO_RANK_LOST; i++) {
        if (inventory->parts[i].bytes)
            plan_for_part(survey, first + i, &inventory->parts[i], repair);
        else
            *lost_rank = first + i;
    }
    free(inventory);
    return error;
}

static int fill_gaps(struct comm *comm, uint64_t id, struct repair *repair)
{
    store_commit(id);
    int error = part_transfer_run(comm, &repair->firsts, id, id, MPI_SUCCESS);
    trace_point(POINT_MID_RESTORE);
    return error ? error : part_transfer_run(comm, &repair->seconds, id, id, MPI_SUCCESS);
}

int copy_repair(const struct survey *survey, uint64_t id, int *lost_rank)
{
    struct comm *comm = survey->comm;
    struct repair repair = {0};
    int error = MPI_SUCCESS;
    *lost_rank = NO_RANK_LOST;
    for (int first = 0; !error && first < comm->size && *lost_rank == NO_RANK_LOST;
         first += INVENTORY_RANKS) {
        int count = comm->size - first < INVENTORY_RANKS ? comm->size - first : INVENTORY_RANKS;
        error = plan_for_ranks(survey, id, first, count, &repair, lost_rank);
    }
    if (!error && *lost_rank == NO_RANK_LOST)
        error = fill_gaps(comm, id, &repair);
    free(repair.firsts.list);
    free(repair.seconds.list);
    return error;
}
