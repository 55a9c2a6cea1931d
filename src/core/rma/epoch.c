#include "core/rma/epoch.h"

#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"

int epoch_complete_operations(struct window *window, int first, int end, bool remote)
{
    int first_error = MPI_SUCCESS;
    for (int rank = first; remote && !window->segment && rank < end; rank++)
        if (window->members[rank].needs_flush)
            origin_send_control(window, rank, PACKET_FLUSH, 0);
    for (int rank = first; rank < end; rank++) {
        /* An operation on a segment was complete when its call returned. */
        int error =
            window->segment ? window_check_member(window, rank) : origin_wait_for_replies(window, rank);
        if (!first_error)
            first_error = error;
    }
    return first_error;
}
