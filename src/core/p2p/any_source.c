#include "core/p2p/any_source.h"

#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/p2p/p2p_request.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

struct process *any_source_find_failed(struct comm *comm)
{
    /* With nothing to acknowledge, the members need not be searched again until another process terminates.
     */
    if (!comm_failed_member(comm, comm->acknowledged))
        comm->acknowledged = library_engine->terminated_count;
    return group_failed_member(comm->peers, comm->acknowledged);
}

int any_source_diagnose(const struct comm *comm)
{
    /* Another thread may yet send the message. */
    if (!comm->inter && global_lock_is_mutex())
        return MPI_SUCCESS;
    struct process *finalizing = NULL;
    int terminated = MPI_UNDEFINED;
    for (int rank = 0; rank < comm->peers->size; rank++) {
        if (rank == comm->peers->rank)
            continue;
        /* Only the first that still works is asked, so that a long wait does not connect to all. */
        if (!group_member_is_live(comm->peers, rank))
            terminated = rank;
        else if (process_is_finalizing(group_process(comm->peers, rank)))
            finalizing = group_process(comm->peers, rank);
        else
            return MPI_SUCCESS;
    }
    if (finalizing)
        return process_explain_finalizing(finalizing);
    return terminated == MPI_UNDEFINED ? MPI_SUCCESS
                                       : process_explain(group_process(comm->peers, terminated));
}

static bool is_posted_for_any_source(struct request *request)
{
    const struct transfer *transfer = container_of(request, struct transfer, request);
    return transfer_is_posted(transfer) && !transfer->envelope.peer;
}

int any_source_interruption(struct request *request)
{
    struct process *failed = any_source_failed_sender(request_comm(request));
    if (likely(!failed) || !is_posted_for_any_source(request))
        return MPI_SUCCESS;
    return error_detail(MPIX_ERR_PROC_FAILED_PENDING, "%s, a possible sender, has failed",
                        process_name(failed));
}

int any_source_diagnose_request(struct request *request)
{
    return is_posted_for_any_source(request) ? any_source_diagnose(request_comm(request))
                                             : transfer_diagnose(request);
}
