#include "core/checkpoint/folder_load.h"

#include "core/checkpoint/folder.h"
#include "core/checkpoint/part_file.h"
#include "core/checkpoint/shared_error.h"
#include "core/coll/internal_collectives.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>
#include <stdio.h>

/* Rank 0's way through the folder, from the newest to the oldest. */
struct search {
    struct folder_listing listing;
    size_t next;
};

static void pass_over(uint64_t id, const char *state, const char *why)
{
    /* A program that asks for three sizes and finds no checkpoint has searched three times. */
    static uint64_t oldest_named = UINT64_MAX;
    static uint64_t newest_named;
    if (id >= oldest_named && id <= newest_named)
        return;
    if (id > newest_named)
        newest_named = id;
    oldest_named = id;
    char line[1000];
    snprintf(line, sizeof line, "%.500s is %s, and is passed over: %.400s", folder_checkpoint_path(id).text,
             state, why);
    pmi_print(line);
}

/* The next checkpoint that has a file for every part, or NO_CHECKPOINT. */
static int find_candidate(struct search *search, int rank_count, uint64_t *candidate)
{
    while (search->next < search->listing.count) {
        uint64_t id = search->listing.ids[search->next++];
        struct folder_contents contents;
        int error = folder_count_parts(id, &contents);
        if (error)
            return error;
        if (!folder_has_every_part(contents)) {
            char why[80] = "it has no part";
            if (contents.part_count)
                snprintf(why, sizeof why, "it has %" PRIu32 " of %" PRIu32 " parts", contents.part_count,
                         contents.rank_count);
            pass_over(id, "partial", why);
            continue;
        }
        if (contents.rank_count != (uint32_t)rank_count)
            return error_detail(MPI_ERR_COMM, "%.240s was saved by %" PRIu32 " ranks, but comm has %d",
                                folder_checkpoint_path(id).text, contents.rank_count, rank_count);
        *candidate = id;
        break;
    }
    return MPI_SUCCESS;
}

static int load_next(struct comm *comm, struct search *search, uint64_t *id)
{
    *id = NO_CHECKPOINT;
    int error = shared_error(comm, find_candidate(search, comm->size, id));
    if (!error)
        error = coll_scope_bcast(id, sizeof *id, 0, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error || !*id)
        return error;
    return shared_error(comm, part_file_read(*id, comm->rank, comm->size));
}

int folder_load(struct comm *comm, uint64_t *id)
{
    struct search search = {0};
    int error = shared_error(comm, comm->rank == 0 ? folder_list(&search.listing) : MPI_SUCCESS);
    if (!error)
        error = load_next(comm, &search, id);
    while (error == PART_FILE_DAMAGED) {
        const char *why = error_detail_take(error);
        if (comm->rank == 0) {
            pass_over(*id, "damaged", why);
            folder_mark_damaged(*id);
        }
        error = load_next(comm, &search, id);
    }
    free(search.listing.ids);
    return error;
}
