/* MPI_Comm_split and MPI_Comm_split_type: one allgather, after which each member sorts out its own part.
 * all_constructors.h has the rules of all constructors. */
#pragma once

#include "core/comm/comm.h"

int constructor_split(struct comm *comm, int color, int key, struct comm **result);
int constructor_split_type(struct comm *comm, int type, int key, struct info *info, struct comm **result);

/* That which this process has for MPI_COMM_TYPE_SHARED. */
uint64_t split_color_of_host(void);
