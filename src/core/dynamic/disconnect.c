#include "core/dynamic/disconnect.h"

#include "core/coll/coll.h"
#include "core/dynamic/connected_worlds.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "core/pmi/pmi.h"
#include "core/progress/wait.h"

/* Each transfer that is under way holds a reference to the context, beside the communicator's own. */
static bool has_no_transfers(void *subject)
{
    const struct comm *comm = subject;
    return comm->messages->references <= 1;
}

static void describe_transfers(void *subject, struct wait_description *description)
{
    const struct comm *comm = subject;
    struct wait_description all = {0};
    transfers_describe(library_engine, &all);
    wait_description_begin(description, WAIT_ALL_OF);
    size_t count_before = description->count;
    for (size_t i = 0; i < all.count; i++)
        if (all.nodes[i].context == comm->messages->id)
            wait_description_add(description, all.nodes[i]);
    /* Then something else holds the context, which only another thread can release. */
    if (description->count == count_before)
        wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD});
    wait_description_end(description);
    wait_description_clear(&all);
}

static bool has_unsent_frames(const struct comm *comm, struct process *process)
{
    return !engine_is_flushed(process) && group_rank_of(comm->peers, process) != MPI_UNDEFINED;
}

static bool has_no_unsent_frames(void *subject)
{
    for (struct process *process = process_table_first(library_engine); process; process = process->hh.next)
        if (has_unsent_frames(subject, process))
            return false;
    return true;
}

static void describe_unsent_frames(void *subject, struct wait_description *description)
{
    wait_description_begin(description, WAIT_ALL_OF);
    for (struct process *process = process_table_first(library_engine); process; process = process->hh.next)
        if (has_unsent_frames(subject, process))
            wait_description_add(description,
                                 (struct wait_node){.kind = WAIT_PEER_REPLY, .peer = process->contact.id});
    wait_description_end(description);
}

static const struct wait_class transfers_wait = {.is_over = has_no_transfers, .describe = describe_transfers};
static const struct wait_class unsent_frames_wait = {.is_over = has_no_unsent_frames,
                                                     .describe = describe_unsent_frames};

/* A failure does not keep a communicator from being disconnected, so the barriers' errors do not count. */
int disconnect_comm(struct comm *comm)
{
    int error = comm_check_freeable(comm);
    if (!error)
        error = attributes_delete_all(comm);
    if (error)
        return error;
    wait_until(library_progress, &transfers_wait, comm);
    coll_barrier(comm, &coll_blocking);
    if (connected_worlds_begin_disconnect(comm)) {
        /* Before any member goes on, and perhaps aborts, the launcher and every member must know that the
         * worlds are no longer connected. */
        pmi_flush_reports();
        coll_barrier(comm, &coll_blocking);
        wait_until(library_progress, &unsent_frames_wait, comm);
        connected_worlds_finish_disconnect(comm);
    }
    comm_abandon(comm);
    return MPI_SUCCESS;
}
