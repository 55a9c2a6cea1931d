/* Blocking, nonblocking and persistent sends, in each mode. A ready send is a standard one. Errors are
 * explained. A request holds references to its communicator and datatype. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/progress/request.h"

enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS, SEND_BUFFERED };

int p2p_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
             int destination, int tag, struct comm *comm);
int p2p_isend(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
              int destination, int tag, struct comm *comm, struct request **request);
int p2p_send_init(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
                  int destination, int tag, struct comm *comm, struct request **request);
