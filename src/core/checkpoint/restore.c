#include "core/checkpoint/restore.h"

#include "base/clock.h"
#include "base/tracepoint.h"
#include "core/checkpoint/copy_repair.h"
#include "core/checkpoint/folder.h"
#include "core/checkpoint/folder_load.h"
#include "core/checkpoint/save.h"
#include "core/checkpoint/save_interval.h"
#include "core/checkpoint/shared_error.h"
#include "core/checkpoint/store.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>
#include <stdio.h>

static bool has_named_loss;

static void name_loss(const struct survey *survey, const char *line)
{
    has_named_loss = true;
    if (survey->comm->rank == 0)
        pmi_print(line);
}

static int find_in_stores(const struct survey *survey, uint64_t *id)
{
    *id = survey->all.committed;
    /* As when the ranks of a job's only host have moved to a spare. */
    if (!*id && launch_info->had_checkpoint && !has_named_loss)
        name_loss(survey, "the job's last checkpoint is no longer in memory: no host has any part");
    while (*id) {
        int lost_rank;
        int error = copy_repair(survey, *id, &lost_rank);
        if (error || lost_rank == NO_RANK_LOST)
            return error;
        char line[120];
        snprintf(line, sizeof line,
                 "checkpoint %" PRIu32 " is no longer in memory: no host has rank %d's part",
                 checkpoint_number(*id), lost_rank);
        name_loss(survey, line);
        error = survey_find_older(survey, id);
        if (error)
            return error;
    }
    return MPI_SUCCESS;
}

static int find_in_folder(const struct survey *survey, uint64_t *id)
{
    int lost_rank;
    int error = folder_load(survey->comm, id);
    return error || !*id ? error : copy_repair(survey, *id, &lost_rank);
}

/* Leaves the checkpoint as a save would, so the next call finds the same one, and finds it at once. `*part`
 * is this rank's, or NULL if there is no checkpoint. The caller unlocks its slot, also after an error. */
static int fetch(const struct survey *survey, const struct part **part)
{
    uint64_t id;
    *part = NULL;
    int error = find_in_stores(survey, &id);
    if (!error && !id) {
        store_commit(NO_CHECKPOINT);
        if (folder_is_used())
            error = find_in_folder(survey, &id);
    }
    if (error || !id)
        return error;
    struct slot *slot;
    error = store_open_for_reading(survey->comm->rank, id, &slot);
    if (!error)
        store_lock(slot);
    error = shared_error(survey->comm, error);
    if (error)
        return error;
    survey_discard_misplaced_copies(survey);
    *part = slot->part;
    return MPI_SUCCESS;
}

static int restore(const struct survey *survey, int *found)
{
    const struct part *part;
    int error = fetch(survey, &part);
    if (error)
        return error;
    /* No buffer is touched before every rank is known to have a part that fits. Nothing can fail after that.
     */
    error = shared_error(survey->comm, part ? part_check_fit(part) : MPI_SUCCESS);
    if (error)
        return error;
    *found = part != NULL;
    checkpoint_save_note_restored(part ? part->id : NO_CHECKPOINT);
    if (!part)
        return MPI_SUCCESS;
    part_unpack(part);
    save_interval_note_restore(clock_now() - survey->start_time);
    trace_event((struct event){.kind = EVENT_CHECKPOINT_RESTORED, .value = checkpoint_number(part->id)});
    return MPI_SUCCESS;
}

int checkpoint_restore(struct comm *comm, int *found)
{
    trace_event((struct event){.kind = EVENT_RESTORE_START});
    struct survey survey;
    int error = survey_begin(&survey, comm);
    if (error)
        return error;
    error = restore(&survey, found);
    store_unlock();
    survey_end(&survey);
    return error;
}

static int count_elements(const struct part *part, const char *name, const struct datatype *datatype,
                          bool is_large, MPI_Count *count)
{
    const struct part_entry *entry;
    int error = part_find(part, name, &entry);
    if (error)
        return error;
    MPI_Count bytes = (MPI_Count)entry->bytes;
    if (bytes && (!datatype->size || bytes % datatype->size))
        return error_detail(MPI_ERR_TYPE, "'%s' has %lld bytes, which is no whole number of %s", name,
                            (long long)bytes, datatype_describe(datatype));
    *count = bytes ? bytes / datatype->size : 0;
    /* MPI_UNDEFINED, which other functions give for this, would say that there is no checkpoint. */
    if (*count > INT_MAX && !is_large)
        return error_detail(MPI_ERR_VALUE_TOO_LARGE, "'%s' has %lld elements: use the large-count form", name,
                            (long long)*count);
    return MPI_SUCCESS;
}

int checkpoint_get_count(struct comm *comm, const char *name, struct datatype *datatype, MPI_Count *count,
                         bool is_large)
{
    struct survey survey;
    int error = survey_begin(&survey, comm);
    if (error)
        return error;
    const struct part *part;
    *count = MPI_UNDEFINED;
    error = fetch(&survey, &part);
    if (!error && part)
        error = shared_error(comm, count_elements(part, name, datatype, is_large, count));
    store_unlock();
    survey_end(&survey);
    return error;
}
