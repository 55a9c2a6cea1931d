/* Blocking, nonblocking and persistent receives. Errors are explained. A request holds references to its
 * communicator and datatype. Call with the global lock held. */
#pragma once

#include "core/p2p/p2p_request.h"

int p2p_recv(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
             struct comm *comm, MPI_Status *status);
int p2p_irecv(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
              struct comm *comm, struct request **request);
int p2p_recv_init(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
                  struct comm *comm, struct request **request);

/* The rest is for the operations that contain a receive. */

/* The parent of the request is the communicator. */
extern const struct request_class receive_class;

static ALWAYS_INLINE void receive_start(struct transfer *transfer, const struct buffer *buffer, int source,
                                        int tag)
{
    if (unlikely(source == MPI_PROC_NULL)) {
        p2p_complete_proc_null(transfer);
        return;
    }
    struct envelope envelope = envelope_from(request_comm(&transfer->request), source, tag);
    transfer_receive(transfer, &envelope, buffer);
}
