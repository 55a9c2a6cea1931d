#include "core/checkpoint/copy_repair.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/checkpoint/part_transfer.h"
#include "core/coll/internal_collectives.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>

/* What the stores have of one rank's part. Each store's leader fills in what it has, and the largest counts.
 */
struct whereabouts {
    int64_t bytes; /* 0 if no store has it */
    int64_t has_first_copy, has_second_copy;
    int64_t keeper; /* the leader of some store that has it */
};

struct inventory {
    int64_t rank_count; /* of the checkpoint; 0 if no store has any part */
    struct whereabouts parts[];
};

static void list_own_store(const struct survey *survey, uint64_t id, struct inventory *inventory)
{
    int rank_limit = store_rank_limit();
    for (int rank = 0; rank < rank_limit; rank++) {
        struct slot_label label = store_find(rank, id);
        if (label.id)
            inventory->rank_count = (int64_t)label.rank_count;
        if (!label.id || rank >= survey->comm->size)
            continue;
        int holder = survey->placements[rank].holder;
        inventory->parts[rank] = (struct whereabouts){
            .bytes = (int64_t)label.bytes,
            .has_first_copy = survey->placements[rank].store == store_identity(),
            .has_second_copy = holder != NO_HOLDER && survey->placements[holder].store == store_identity(),
            .keeper = survey->comm->rank};
    }
}

static int fill_gaps(const struct survey *survey, uint64_t id, const struct whereabouts *parts)
{
    struct comm *comm = survey->comm;
    struct part_transfer *firsts = memory_zeroed((size_t)comm->size, sizeof *firsts);
    struct part_transfer *seconds = memory_zeroed((size_t)comm->size, sizeof *seconds);
    for (int rank = 0; rank < comm->size; rank++) {
        const struct whereabouts *part = &parts[rank];
        int holder = survey->placements[rank].holder;
        /* Holders share the work that would otherwise be their leader's. */
        int sender = part->has_second_copy ? holder : (int)part->keeper;
        if (!part->has_first_copy)
            firsts[rank] = (struct part_transfer){sender, rank, (uint64_t)part->bytes};
        if (!part->has_second_copy && holder != NO_HOLDER)
            seconds[rank] = (struct part_transfer){rank, holder, (uint64_t)part->bytes};
    }
    int error = part_transfer_run(comm, firsts, id, id, MPI_SUCCESS);
    trace_point(POINT_MID_RESTORE);
    if (!error)
        error = part_transfer_run(comm, seconds, id, id, MPI_SUCCESS);
    free(firsts);
    free(seconds);
    return error;
}

static int repair(const struct survey *survey, uint64_t id, const struct inventory *inventory, int *lost_rank)
{
    int rank_count = survey->comm->size;
    if (inventory->rank_count && inventory->rank_count != rank_count)
        return error_detail(MPI_ERR_COMM,
                            "checkpoint %" PRIu32 " was saved by %" PRId64 " ranks, but comm has %d",
                            checkpoint_number(id), inventory->rank_count, rank_count);
    for (*lost_rank = 0; *lost_rank < rank_count; ++*lost_rank)
        if (!inventory->parts[*lost_rank].bytes)
            return MPI_SUCCESS;
    *lost_rank = NO_RANK_LOST;
    store_commit(id);
    return fill_gaps(survey, id, inventory->parts);
}

int copy_repair(const struct survey *survey, uint64_t id, int *lost_rank)
{
    struct comm *comm = survey->comm;
    size_t bytes = sizeof(struct inventory) + (size_t)comm->size * sizeof(struct whereabouts);
    struct inventory *inventory = memory_zeroed(1, bytes);
    if (survey->leads_store)
        list_own_store(survey, id, inventory);
    int error = coll_scope_allreduce(MPI_IN_PLACE, inventory, (MPI_Count)(bytes / sizeof(int64_t)),
                                     MPI_INT64_T, MPI_MAX, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (!error)
        error = repair(survey, id, inventory, lost_rank);
    free(inventory);
    return error;
}
