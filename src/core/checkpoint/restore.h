/* Finds the newest checkpoint that counts and is whole, in the stores or else in the folder, and gives every
 * rank its part. spec/checkpoint.md has the rules. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"

/* MPIX_Checkpoint_restore. */
int checkpoint_restore(struct comm *comm, int *found);
/* MPIX_Checkpoint_get_count. */
int checkpoint_get_count(struct comm *comm, const char *name, struct datatype *datatype, MPI_Count *count,
                         bool is_large);
