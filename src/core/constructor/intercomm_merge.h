/* MPI_Intercomm_merge. all_constructors.h has the rules of all constructors. */
#pragma once

#include "core/comm/comm.h"

int constructor_merge(struct comm *comm, int high, struct comm **result);
