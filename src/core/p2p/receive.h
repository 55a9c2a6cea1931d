/* The start of a receive, for the operations that contain one. Call with the global lock held. */
#pragma once

#include "core/p2p/operation.h"

/* For a receive that no user has a request for. Its parent is the communicator. */
extern const struct request_class receive_class;

static inline void receive_start(struct transfer *transfer, const struct buffer *buffer, int source, int tag)
{
    if (unlikely(source == MPI_PROC_NULL)) {
        operation_complete_with_nobody(transfer);
        return;
    }
    struct envelope envelope = envelope_from(request_comm(&transfer->request), source, tag);
    transfer_receive(transfer, &envelope, buffer);
}
