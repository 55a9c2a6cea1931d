#include "core/checkpoint/folder_writer.h"

#include "base/thread.h"
#include "core/checkpoint/folder.h"
#include "core/checkpoint/part_file.h"
#include "core/checkpoint/store.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <inttypes.h>
#include <stdio.h>

/* Beside the one that is being written. The second is for when the first turns out to be damaged. */
enum { KEPT_CHECKPOINTS = 2 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_ended = PTHREAD_COND_INITIALIZER;
static _Atomic bool is_writing;

/* The writer's while is_writing is set. */
static struct folder_task task;
static struct {
    uint64_t id;
    int error;
    char explanation[400];
} outcome;

/* Only what is older than a checkpoint with every part. One that looks partial may be whole, if this host's
 * view of a network file system is stale. */
static void remove_old_checkpoints(void)
{
    struct folder_listing listing;
    if (folder_list(&listing))
        return;
    int kept_count = 0;
    for (size_t i = 0; i < listing.count; i++) {
        uint64_t id = listing.ids[i];
        struct folder_contents contents;
        if (id >= task.part->id || folder_count_parts(id, &contents))
            continue;
        if (folder_has_every_part(contents) && !contents.is_marked_damaged && kept_count < KEPT_CHECKPOINTS)
            kept_count++;
        else if (kept_count > 0)
            folder_remove_checkpoint(id);
    }
    free(listing.ids);
}

static void finish(int error)
{
    /* A disk that stays full is worth one line, not one for each save. */
    bool is_repeated = error == outcome.error;
    outcome.id = task.part->id;
    outcome.error = error;
    snprintf(outcome.explanation, sizeof outcome.explanation, "%s", error_detail_take(error));
    if (error && !is_repeated && !task.is_awaited) {
        char line[sizeof outcome.explanation + 80];
        snprintf(line, sizeof line, "checkpoint %" PRIu32 " is only in memory: %s",
                 checkpoint_number(outcome.id), outcome.explanation);
        pmi_print(line);
    }
    store_unlock();
    pthread_mutex_lock(&mutex);
    is_writing = false;
    pthread_cond_broadcast(&has_ended);
    pthread_mutex_unlock(&mutex);
}

static void *write_part(UNUSED void *argument)
{
    if (task.part->rank == 0) {
        if (task.abandoned_id)
            folder_remove_checkpoint(task.abandoned_id);
        remove_old_checkpoints();
    }
    finish(part_file_write(task.part));
    return NULL;
}

void folder_writer_start(struct folder_task given)
{
    task = given;
    is_writing = true;
    int number = thread_start("exeunt-folder", write_part, NULL);
    if (number)
        finish(error_detail(MPI_ERR_OTHER, "cannot start a thread to write it: %s",
                            thread_explain(number).text));
}

uint64_t folder_writer_wait(void)
{
    if (is_writing) {
        struct global_lock_saved_state saved = global_lock_suspend();
        pthread_mutex_lock(&mutex);
        while (is_writing)
            pthread_cond_wait(&has_ended, &mutex);
        pthread_mutex_unlock(&mutex);
        global_lock_resume(saved);
    }
    return outcome.error ? outcome.id : NO_CHECKPOINT;
}

int folder_writer_wait_for_error(void)
{
    return folder_writer_wait() ? error_detail(outcome.error, "%s", outcome.explanation) : MPI_SUCCESS;
}
