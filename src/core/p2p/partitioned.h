/* Partitioned communication. Its requests, and the order in which they match. A partition leaves when it is
 * ready. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/progress/request.h"

int partitioned_init(bool sending, const void *address, int partitions, MPI_Count count,
                     struct datatype *datatype, int rank, int tag, struct comm *comm,
                     struct request **request);
int partitioned_ready_range(int low, int high, struct request *request);
int partitioned_ready_list(int length, const int *partitions, struct request *request);
int partitioned_arrived(MPI_Request handle, int partition, int *arrived);
