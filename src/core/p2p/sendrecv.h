/* The MPI_Sendrecv family: one request made of a send and a receive. Errors are explained. A request holds
 * references to its communicator and datatype. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/progress/request.h"

/* With a request they do not block, and `status` is not used. */
int p2p_sendrecv(const void *from, MPI_Count send_count, struct datatype *send_type, int destination,
                 int send_tag, void *to, MPI_Count receive_count, struct datatype *receive_type, int source,
                 int receive_tag, struct comm *comm, MPI_Status *status, struct request **request);
int p2p_sendrecv_replace(void *address, MPI_Count count, struct datatype *datatype, int destination,
                         int send_tag, int source, int receive_tag, struct comm *comm, MPI_Status *status,
                         struct request **request);
