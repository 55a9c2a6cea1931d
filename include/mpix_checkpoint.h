/* Checkpoints that outlive their rank. See MPIX_Checkpoint_save(3). */
#ifndef MPIX_CHECKPOINT_H
#define MPIX_CHECKPOINT_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The room for the name of a buffer, with its terminator. */
#define MPIX_MAX_CHECKPOINT_NAME 64

/* Local. Makes the buffer a part of this process's checkpoints, in place of any other of this name. */
int MPIX_Checkpoint_protect(const char *name, void *buf, int count, MPI_Datatype datatype);
int MPIX_Checkpoint_protect_c(const char *name, void *buf, MPI_Count count, MPI_Datatype datatype);

/* The rest are collective. */

/* Stores the protected buffers of every rank. */
int MPIX_Checkpoint_save(MPI_Comm comm);
/* Fills them from the newest checkpoint. If there is none, it clears found and leaves them as they are. */
int MPIX_Checkpoint_restore(MPI_Comm comm, int *found);
/* Whether it is time to save. Every rank gets the same answer. */
int MPIX_Checkpoint_due(MPI_Comm comm, int *due);
/* How many elements a restore would give this rank under the name; MPI_UNDEFINED if there is no checkpoint.
 */
int MPIX_Checkpoint_get_count(MPI_Comm comm, const char *name, MPI_Datatype datatype, int *count);
int MPIX_Checkpoint_get_count_c(MPI_Comm comm, const char *name, MPI_Datatype datatype, MPI_Count *count);

int PMPIX_Checkpoint_protect(const char *name, void *buf, int count, MPI_Datatype datatype);
int PMPIX_Checkpoint_protect_c(const char *name, void *buf, MPI_Count count, MPI_Datatype datatype);
int PMPIX_Checkpoint_save(MPI_Comm comm);
int PMPIX_Checkpoint_restore(MPI_Comm comm, int *found);
int PMPIX_Checkpoint_due(MPI_Comm comm, int *due);
int PMPIX_Checkpoint_get_count(MPI_Comm comm, const char *name, MPI_Datatype datatype, int *count);
int PMPIX_Checkpoint_get_count_c(MPI_Comm comm, const char *name, MPI_Datatype datatype, MPI_Count *count);

#ifdef __cplusplus
}
#endif

#endif
