#include "core/rma/lost_member.h"

#include "core/runtime/error_detail.h"

int window_explain_freed(int error, int rank)
{
    return error_detail(
        error, "rank %d has freed the window or closed the file, after the loss of another process", rank);
}

int window_examine_member(const struct window *window, int rank)
{
    const struct group *group = window->comm->group;
    if (window->comm->messages->error)
        return comm_check_usable(window->comm);
    if (!group_member_is_live(group, rank))
        return process_explain(group_process(group, rank));
    const struct window_member *member =
        window->has_freed_member ? member_find(&window->members, rank) : NULL;
    return member && member->freed_error ? window_explain_freed(member->freed_error, rank) : MPI_SUCCESS;
}

int window_examine_all_members(const struct window *window)
{
    int error = comm_check_whole(window->comm);
    if (error || !window->has_freed_member)
        return error;
    MEMBERS_FOREACH (&window->members, member)
        if (member->freed_error)
            return window_explain_freed(member->freed_error, member->rank);
    return MPI_SUCCESS;
}

int window_check_all_can_serve(const struct window *window)
{
    int error = window_check_all_members(window);
    if (error || !window->has_terminated_member)
        return error;
    return window_examine_member(window, group_next_terminated(window->comm->group, 0));
}

bool window_has_lost(const struct window *window, int rank)
{
    const struct window_member *member = member_find(&window->members, rank);
    return !group_member_is_live(window->comm->group, rank) || (member && member->freed_error);
}

int window_loss_error(const struct window *window, int rank)
{
    if (!group_member_is_live(window->comm->group, rank))
        return process_error(group_process(window->comm->group, rank));
    /* The news that it has freed the window may overtake that of the termination that made it do so. */
    int error = group_check_whole(window->comm->group);
    return error ? error : MPIX_ERR_PROC_FAILED;
}

int window_explain_lost_lock(int error, int rank, int holder)
{
    return error_detail(error, "rank %d held the lock on rank %d when it ended or freed the window", holder,
                        rank);
}
