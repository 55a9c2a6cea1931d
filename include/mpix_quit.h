/* Ending a job well: a successful quit, termination handlers, and the clean-up registry.
 * See MPIX_Quit(3), MPIX_Termination_set_handler(3) and MPIX_Cleanup_register_path(3). */
#ifndef MPIX_QUIT_H
#define MPIX_QUIT_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the processes of comm, and then the caller through exit(status). Returns only on a bad argument. */
int MPIX_Quit(MPI_Comm comm, int status);
/* The same for every connected process, also where there is no MPI_COMM_WORLD. Never returns. */
int MPIX_Quit_all(int status);
/* For a signal handler, in which the two above are not safe. Hands MPIX_Quit(comm, status) to a thread of the
 * library and returns; the signal handler must then return too. */
int MPIX_Quit_from_signal(MPI_Comm comm, int status);
/* Returns in exactly one caller, which then writes its result and calls MPIX_Quit. The others wait until they
 * are terminated. */
int MPIX_Quit_claim(MPI_Comm comm);

/* Why a process is being ended. */
enum {
    MPIX_CAUSE_QUIT = 1,    /* origin called MPIX_Quit */
    MPIX_CAUSE_ABORT = 2,   /* origin called MPI_Abort, or met a fatal error */
    MPIX_CAUSE_FAILURE = 3, /* origin crashed, exited early or went silent */
    MPIX_CAUSE_RUNTIME = 4  /* a time limit, the loss of the launcher, or a partition */
};

/* Runs on a thread of its own when another ends this process, and may not communicate. origin is a rank of
 * MPI_COMM_WORLD, or MPI_UNDEFINED. A process has one handler; NULL removes it. */
typedef void MPIX_Termination_function(int cause, int origin, int status, void *extra_state);
int MPIX_Termination_set_handler(MPIX_Termination_function *handler_fn, void *extra_state);

/* Collective. Sets flag at all processes of comm if any of them has been warned, by a signal of
 * --warn-signal, that the job is about to be ended. */
int MPIX_Termination_pending(MPI_Comm comm, int *flag);

/* Kinds of System V object. */
enum { MPIX_SYSV_SHM = 1, MPIX_SYSV_SEM = 2, MPIX_SYSV_MSG = 3 };

/* Each names a resource that exists, to be removed when the job ends on this host, however it ends. */
int MPIX_Cleanup_register_path(const char *path, int *ticket);
int MPIX_Cleanup_register_shm(const char *name, int *ticket);
int MPIX_Cleanup_register_sysv(int kind, int id, int *ticket);
/* Keeps the resource after all. */
int MPIX_Cleanup_cancel(int ticket);

int PMPIX_Quit(MPI_Comm comm, int status);
int PMPIX_Quit_all(int status);
int PMPIX_Quit_from_signal(MPI_Comm comm, int status);
int PMPIX_Quit_claim(MPI_Comm comm);
int PMPIX_Termination_set_handler(MPIX_Termination_function *handler_fn, void *extra_state);
int PMPIX_Termination_pending(MPI_Comm comm, int *flag);
int PMPIX_Cleanup_register_path(const char *path, int *ticket);
int PMPIX_Cleanup_register_shm(const char *name, int *ticket);
int PMPIX_Cleanup_register_sysv(int kind, int id, int *ticket);
int PMPIX_Cleanup_cancel(int ticket);

#ifdef __cplusplus
}
#endif

#endif
