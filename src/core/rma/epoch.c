#include "core/rma/epoch.h"

#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"

int epoch_complete_operations(struct window_member *target, bool remote)
{
    if (remote)
        origin_flush(target);
    return origin_wait_for_replies(target);
}

int epoch_complete_all_operations(struct window *window, bool remote)
{
    /* An operation on a segment was complete when its call returned. */
    if (window->segment)
        return window_check_all_members(window);
    int first_error = MPI_SUCCESS;
    MEMBERS_FOREACH (&window->members, target)
        if (remote)
            origin_flush(target);
    MEMBERS_FOREACH (&window->members, target) {
        int error = origin_wait_for_replies(target);
        if (!first_error)
            first_error = error;
    }
    return first_error ? first_error : window_check_all_members(window);
}
