/* The MPI_Probe family, and the receive of a message that a matched probe has found. Errors are explained. A
 * request holds references to its communicator and datatype. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/progress/request.h"

/* A message that a matched probe has taken out of the unexpected queue: an MPI_Message. */
struct probed;
/* Blocks if `found` is NULL. It is a matched probe unless `probed` is NULL. */
int p2p_probe(int source, int tag, struct comm *comm, int *found, struct probed **probed, MPI_Status *status);
int p2p_mrecv(void *address, MPI_Count count, struct datatype *datatype, struct probed *probed,
              MPI_Status *status);
int p2p_imrecv(void *address, MPI_Count count, struct datatype *datatype, struct probed *probed,
               struct request **request);

/* Makes MPI_MESSAGE_NO_PROC. */
void p2p_predefine_message(void);
