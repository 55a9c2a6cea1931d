#include "core/checkpoint/survey.h"

#include "base/clock.h"
#include "core/checkpoint/folder.h"
#include "core/checkpoint/folder_lock.h"
#include "core/checkpoint/folder_writer.h"
#include "core/checkpoint/ownership.h"
#include "core/checkpoint/protected_buffers.h"
#include "core/checkpoint/shared_error.h"
#include "core/checkpoint/store.h"
#include "core/coll/internal_collectives.h"
#include "core/constructor/color_exchange.h"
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

static int describe_self(struct comm *comm, struct survey_summary *entry)
{
    entry->unwritten_id = folder_writer_wait();
    int error = store_open();
    if (!error && comm->rank == 0)
        error = look_into_folder();
    if (error) {
        entry->has_error = true;
        return error;
    }
    entry->committed = store_committed();
    note_id(entry->committed);
    entry->highest_id = highest_id;
    entry->random_bits = comm->rank == 0 ? randombytes_random() : 0;
    entry->lacks_kept_memory = !pmi_features()->keeps_memory;
    entry->has_lost_owner = ownership_is_owner_lost(comm);
    return MPI_SUCCESS;
}

static int place_copies(struct survey *survey)
{
    struct comm *comm = survey->comm;
    /* A store that ends with its process is nobody else's concern. */
    uint64_t shared_store = survey->own.lacks_kept_memory ? NO_COLOR : store_identity();
    struct color_runs stores;
    int error = color_exchange_all(comm, shared_store, &stores);
    if (!error) {
        if (shared_store == NO_COLOR)
            color_runs_add(&stores, store_identity(), comm->rank, 0);
        survey->outlives_ranks = !survey->all.lacks_kept_memory;
        /* Otherwise the folder is what makes a part safe. */
        survey->placement = placement_create(&stores, store_identity(), survey->outlives_ranks);
        survey->leads_store = survey->placement.own.ranks[0] == comm->rank;
    }
    color_runs_clear(&stores);
    return error;
}

static int exchange_summaries(struct survey *survey)
{
    struct comm *comm = survey->comm;
    int own_error = describe_self(comm, &survey->own);
    int error = coll_scope_allreduce(&survey->own, &survey->all, sizeof survey->own / sizeof(uint64_t),
                                     MPI_UINT64_T, MPI_MAX, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error)
        return error;
    note_id(survey->all.highest_id);
    return survey->all.has_error ? shared_error(comm, own_error)
                                 : ownership_claim(comm, survey->all.has_lost_owner);
}

int survey_begin(struct survey *survey, struct comm *comm)
{
    int error = protected_buffers_freeze();
    if (error)
        return error;
    *survey = (struct survey){.comm = comm};
    error = exchange_summaries(survey);
    if (!error)
        error = place_copies(survey);
    if (error) {
        survey_end(survey);
        return error;
    }
    survey->start_time = clock_now();
    return MPI_SUCCESS;
}

void survey_end(struct survey *survey)
{
    placement_destroy(&survey->placement);
    protected_buffers_thaw();
}

int survey_find_older(const struct survey *survey, uint64_t *id)
{
    uint64_t own = survey->own.committed < *id ? survey->own.committed : NO_CHECKPOINT;
    return coll_scope_allreduce(&own, id, 1, MPI_UINT64_T, MPI_MAX, survey->comm, COLL_LOCAL_GROUP,
                                &coll_blocking);
}

uint64_t survey_new_id(const struct survey *survey)
{
    /* Every rank has noted the highest of all. */
    return checkpoint_id(checkpoint_number(highest_id) + 1, (uint32_t)survey->all.random_bits);
}

void survey_discard_misplaced_copies(const struct survey *survey)
{
    /* The places depend on the communicator alone. */
    static uint64_t tidied_comm_id;
    if (!survey->leads_store || tidied_comm_id == survey->comm->id)
        return;
    tidied_comm_id = survey->comm->id;
    int rank_limit = store_rank_limit();
    for (int rank = 0; rank < rank_limit; rank++)
        if (!placement_has_first_copy(&survey->placement, rank) &&
            placement_holder_here(&survey->placement, rank) == NO_HOLDER)
            store_discard(rank);
}
