#include "core/checkpoint/save.h"

#include "base/clock.h"
#include "base/tracepoint.h"
#include "core/checkpoint/folder.h"
#include "core/checkpoint/folder_writer.h"
#include "core/checkpoint/part_transfer.h"
#include "core/checkpoint/save_interval.h"
#include "core/checkpoint/shared_error.h"
#include "core/checkpoint/survey.h"
#include "core/coll/internal_collectives.h"
#include "core/pmi/pmi.h"
#include "core/termination/warning.h"

/* The restored checkpoint, or the last of the saves since that all had its contents; else NO_CHECKPOINT. */
static uint64_t unchanged_id;
static bool has_restored;

/* What the ranks tell each other once they have committed. Each is 1 if it is in any rank. */
struct commit_news {
    int is_progress;
    int is_warned;
};

void checkpoint_save_note_restored(uint64_t id)
{
    unchanged_id = id;
    has_restored = true;
}

/* A loop that saves at every tenth step does so again at the step that it has restored. If that counted as
 * progress, a bug in the next step would have the job restarted for ever. So would one in a program that
 * saves but never restores. */
static bool is_progress(const struct slot *saved)
{
    if (launch_info->restart_count > 0 && !has_restored)
        return false;
    int rank = (int)saved->part->rank;
    struct slot *restored;
    if (!store_find(rank, unchanged_id).id || store_open_for_reading(rank, unchanged_id, &restored))
        return true;
    return !part_has_same_buffers(saved->part, restored->part);
}

/* Collective. Each rank tells its holder the size of its part. */
static int list_second_copies(const struct survey *survey, uint64_t own_bytes,
                              struct part_transfers *transfers)
{
    const struct placement *placement = &survey->placement;
    int self = survey->comm->rank;
    int holder = placement_holder_of(placement, self);
    part_transfers_add(transfers, (struct part_transfer){
                                      .part = self, .sender = self, .receiver = holder, .bytes = own_bytes});
    for (int i = 0; i < placement->previous.count; i++) {
        int rank = placement->previous.ranks[i];
        if (placement_holder_here(placement, rank) == self)
            part_transfers_add(transfers,
                               (struct part_transfer){.part = rank, .sender = rank, .receiver = self});
    }
    return part_transfer_send_sizes(survey->comm, transfers);
}

/* Success shows that every copy of every part is sealed. */
static int write_copies(const struct survey *survey, uint64_t id, struct slot **own)
{
    struct comm *comm = survey->comm;
    /* After a failure only some stores may know that this one counts. Its predecessor is about to be
     * overwritten, so the loss of those stores must not make it unknown. */
    uint64_t spared_id = survey->all.committed;
    store_commit(spared_id);

    uint64_t bytes = part_bytes_needed();
    int error = store_open_for_writing(comm->rank, spared_id, bytes, own);
    if (!error) {
        part_pack((*own)->part, id, comm->rank, comm->size);
        store_seal(*own);
    }
    trace_point(POINT_MID_SAVE);

    struct part_transfers transfers = {.exist = survey->placement.next.count > 0};
    int list_error = transfers.exist ? list_second_copies(survey, bytes, &transfers) : MPI_SUCCESS;
    error = part_transfer_run(comm, &transfers, id, spared_id, list_error ? list_error : error);
    free(transfers.list);
    return error;
}

/* Success shows that every store has the commit record. */
static int commit(struct comm *comm, const struct slot *own, struct commit_news *news)
{
    trace_point(POINT_MID_COMMIT);
    uint64_t id = own->part->id;
    store_commit(id);
    *news = (struct commit_news){.is_progress = is_progress(own), .is_warned = warning_is_set()};
    int error =
        coll_scope_allreduce(MPI_IN_PLACE, news, 2, MPI_INT, MPI_MAX, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error)
        return error;
    unchanged_id = news->is_progress ? NO_CHECKPOINT : id;
    /* Every rank does, so that mpiexec has heard it before it hears of any rank's next failure. */
    if (news->is_progress)
        pmi_report_checkpoint();
    return MPI_SUCCESS;
}

static int write_to_folder(const struct survey *survey, const struct slot *own, bool is_warned)
{
    struct comm *comm = survey->comm;
    struct folder_task task = {.part = own->part, .is_awaited = is_warned || !survey->outlives_ranks};
    task.abandoned_id = survey->all.unwritten_id;
    folder_writer_start(task);
    return task.is_awaited ? shared_error(comm, folder_writer_wait_for_error()) : MPI_SUCCESS;
}

static void warn_of_no_store(const struct survey *survey, bool is_warned)
{
    static bool has_warned;
    if (has_warned || survey->comm->rank != 0 || (survey->outlives_ranks && !is_warned))
        return;
    has_warned = true;
    pmi_print(is_warned
                  ? "the job is about to be ended, and its checkpoints end with it: no --checkpoint-dir "
                    "(EXEUNT_CHECKPOINT_DIR) is set"
                  : "checkpoints end with this process, since mpiexec has not started it and "
                    "EXEUNT_CHECKPOINT_DIR is not set");
}

static int save(const struct survey *survey, int64_t time_in_writer)
{
    struct slot *own = NULL;
    struct commit_news news;
    uint64_t id = survey_new_id(survey);
    int error = write_copies(survey, id, &own);
    if (error)
        return error;
    if (folder_is_used())
        store_lock(own);
    error = commit(survey->comm, own, &news);
    if (error) {
        store_unlock();
        return error;
    }
    survey_discard_misplaced_copies(survey);
    if (folder_is_used())
        error = write_to_folder(survey, own, news.is_warned);
    else
        warn_of_no_store(survey, news.is_warned);
    save_interval_note_save(time_in_writer + clock_now() - survey->start_time, news.is_warned);
    if (!error)
        trace_event((struct event){.kind = EVENT_CHECKPOINT_SAVED, .value = checkpoint_number(id)});
    return error;
}

int checkpoint_save(struct comm *comm)
{
    trace_event((struct event){.kind = EVENT_SAVE_START});
    /* The wait for the last write to the folder is a cost of saving, unlike that for the other ranks. */
    int64_t call_time = clock_now();
    folder_writer_wait();
    int64_t time_in_writer = clock_now() - call_time;

    struct survey survey;
    int error = survey_begin(&survey, comm);
    if (error)
        return error;
    error = save(&survey, time_in_writer);
    survey_end(&survey);
    return error;
}
