#include "core/rma/lost_member.h"

#include "core/runtime/error_detail.h"

int window_examine_member(const struct window *window, int rank)
{
    if (window->comm->messages->error)
        return comm_check_usable(window->comm);
    if (!process_is_live(window_process(window, rank)))
        return process_explain(window_process(window, rank));
    if (window->members[rank].freed_error)
        return error_detail(
            window->members[rank].freed_error,
            "rank %d has freed the window or closed the file, after the loss of another process", rank);
    return MPI_SUCCESS;
}

int window_loss_error(const struct window *window, int rank)
{
    if (!process_is_live(window_process(window, rank)))
        return process_error(window_process(window, rank));
    /* The news that it has freed the window may overtake that of the termination that made it do so. */
    int error = group_check_whole(window->comm->group);
    return error ? error : MPIX_ERR_PROC_FAILED;
}

int window_explain_lost_lock(int error, int rank, int holder)
{
    return error_detail(error, "rank %d held the lock on rank %d when it ended or freed the window", holder,
                        rank);
}
