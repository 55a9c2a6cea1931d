/* MPI_Comm_split and MPI_Comm_split_type: one allgather, after which each member sorts out its own part.
 * all_constructors.h has the rules of all constructors. */
#pragma once

#include "core/comm/comm.h"

int constructor_split(struct comm *comm, int color, int key, struct comm **result);
int constructor_split_type(struct comm *comm, int type, int key, struct info *info, struct comm **result);
