/* Point-to-point communication: the functions behind the standard's. Each returns an explained error. A
 * request holds references to its communicator and datatype. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/progress/request.h"

enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS, SEND_BUFFERED };

int p2p_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
             int destination, int tag, struct comm *comm);
int p2p_start_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
                   int destination, int tag, struct comm *comm, struct request **request);
int p2p_prepare_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
                     int destination, int tag, struct comm *comm, struct request **request);

int p2p_receive(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
                struct comm *comm, MPI_Status *status);
int p2p_start_receive(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
                      struct comm *comm, struct request **request);
int p2p_prepare_receive(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
                        struct comm *comm, struct request **request);

/* The Sendrecv family. With a request they do not block, and `status` is not used. */
int p2p_exchange(const void *from, MPI_Count send_count, struct datatype *send_type, int destination,
                 int send_tag, void *to, MPI_Count receive_count, struct datatype *receive_type, int source,
                 int receive_tag, struct comm *comm, MPI_Status *status, struct request **request);
int p2p_replace(void *address, MPI_Count count, struct datatype *datatype, int destination, int send_tag,
                int source, int receive_tag, struct comm *comm, MPI_Status *status, struct request **request);

/* A message that a matched probe has set aside. */
struct probed;
/* Blocks if `found` is NULL. Sets the message aside unless `probed` is NULL. */
int p2p_probe(int source, int tag, struct comm *comm, int *found, struct probed **probed, MPI_Status *status);
int p2p_receive_probed(void *address, MPI_Count count, struct datatype *datatype, struct probed *probed,
                       MPI_Status *status);
int p2p_start_receive_probed(void *address, MPI_Count count, struct datatype *datatype, struct probed *probed,
                             struct request **request);

/* Makes MPI_MESSAGE_NO_PROC. */
void p2p_predefine_message(void);
