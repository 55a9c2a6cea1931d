#include "core/checkpoint/survey.h"

#include "base/clock.h"
#include "base/memory.h"
#include "core/checkpoint/folder.h"
#include "core/checkpoint/folder_lock.h"
#include "core/checkpoint/folder_writer.h"
#include "core/checkpoint/ownership.h"
#include "core/checkpoint/protected_buffers.h"
#include "core/checkpoint/shared_error.h"
#include "core/checkpoint/store.h"
#include "core/coll/internal_collectives.h"
#include "core/pmi/pmi.h"

#include <sodium.h>

static uint64_t highest_id;

static void note_id(uint64_t id)
{
    if (id > highest_id)
        highest_id = id;
}

/* A job goes on numbering where the one before it has stopped, also if it restores nothing. */
static int look_into_folder(void)
{
    static bool has_looked;
    if (has_looked || !folder_is_used())
        return MPI_SUCCESS;
    struct folder_listing listing;
    int error = folder_create();
    if (!error)
        error = folder_lock_take();
    if (!error)
        error = folder_list(&listing);
    if (error)
        return error;
    if (listing.count)
        note_id(listing.ids[0]);
    free(listing.ids);
    has_looked = true;
    return MPI_SUCCESS;
}

static int describe_self(struct comm *comm, struct survey_entry *entry)
{
    entry->unwritten_id = folder_writer_wait();
    int error = store_open();
    if (!error && comm->rank == 0)
        error = look_into_folder();
    if (error) {
        entry->has_error = true;
        return error;
    }
    entry->store = store_identity();
    entry->committed = store_committed();
    note_id(entry->committed);
    entry->highest_id = highest_id;
    entry->part_bytes = part_bytes_needed();
    entry->random_bits = randombytes_random();
    entry->keeps_memory = pmi_features()->keeps_memory;
    entry->has_lost_owner = ownership_is_owner_lost(comm);
    return MPI_SUCCESS;
}

static void place_copies(struct survey *survey)
{
    const struct comm *comm = survey->comm;
    survey->outlives_ranks = true;
    survey->leads_store = true;
    for (int rank = 0; rank < comm->size; rank++) {
        const struct survey_entry *entry = &survey->entries[rank];
        survey->placements[rank] = (struct placement){.store = entry->store, .holder = NO_HOLDER};
        if (!entry->keeps_memory)
            survey->outlives_ranks = false;
        if (rank < comm->rank && entry->store == store_identity())
            survey->leads_store = false;
    }
    /* Otherwise the folder is what makes a part safe. */
    if (survey->outlives_ranks)
        placement_choose_holders(survey->placements, comm->size);
}

static int exchange_entries(struct survey *survey)
{
    struct comm *comm = survey->comm;
    int own_error = describe_self(comm, &survey->entries[comm->rank]);
    int error = coll_scope_allgather(MPI_IN_PLACE, survey->entries, sizeof *survey->entries, comm,
                                     COLL_LOCAL_GROUP, &coll_blocking);
    if (error)
        return error;
    bool has_error = false;
    bool has_lost_owner = false;
    for (int rank = 0; rank < comm->size; rank++) {
        has_error |= survey->entries[rank].has_error;
        has_lost_owner |= survey->entries[rank].has_lost_owner;
        note_id(survey->entries[rank].highest_id);
    }
    return has_error ? shared_error(comm, own_error) : ownership_claim(comm, has_lost_owner);
}

int survey_begin(struct survey *survey, struct comm *comm)
{
    int error = protected_buffers_freeze();
    if (error)
        return error;
    *survey = (struct survey){.comm = comm,
                              .entries = memory_zeroed((size_t)comm->size, sizeof *survey->entries),
                              .placements = memory_zeroed((size_t)comm->size, sizeof *survey->placements)};
    error = exchange_entries(survey);
    if (error) {
        survey_end(survey);
        return error;
    }
    place_copies(survey);
    survey->start_time = clock_now();
    return MPI_SUCCESS;
}

void survey_end(struct survey *survey)
{
    free(survey->entries);
    free(survey->placements);
    protected_buffers_thaw();
}

uint64_t survey_committed_before(const struct survey *survey, uint64_t id)
{
    uint64_t newest = NO_CHECKPOINT;
    for (int rank = 0; rank < survey->comm->size; rank++) {
        uint64_t committed = survey->entries[rank].committed;
        if (committed < id && committed > newest)
            newest = committed;
    }
    return newest;
}

uint64_t survey_new_id(const struct survey *survey)
{
    /* Every rank has noted the highest of all. */
    return checkpoint_id(checkpoint_number(highest_id) + 1, survey->entries[0].random_bits);
}

void survey_discard_misplaced_copies(const struct survey *survey)
{
    /* The places depend on the communicator alone. */
    static uint64_t tidied_comm_id;
    if (!survey->leads_store || tidied_comm_id == survey->comm->id)
        return;
    tidied_comm_id = survey->comm->id;
    const struct placement *placements = survey->placements;
    int rank_limit = store_rank_limit();
    for (int rank = 0; rank < rank_limit; rank++) {
        bool is_member = rank < survey->comm->size;
        bool is_first_here = is_member && placements[rank].store == store_identity();
        bool is_second_here = is_member && placements[rank].holder != NO_HOLDER &&
                              placements[placements[rank].holder].store == store_identity();
        if (!is_first_here && !is_second_here)
            store_discard(rank);
    }
}
