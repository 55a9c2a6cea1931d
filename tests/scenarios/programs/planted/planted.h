/* Each program of this folder has one bug for `mpiscenario explore` to find, and with the argument "mended"
 * has none. They are written for four ranks. Those named order_* go wrong only if messages come in an order
 * that ordinary runs hardly ever show; those named recovery_* only after a failure. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static bool is_mended;

static inline void start(int *argc, char ***argv)
{
    MPI_Init(argc, argv);
    is_mended = *argc > 1 && strcmp((*argv)[1], "mended") == 0;
}

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Stands for the work between two messages. */
static inline void compute_for(int milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000L}, NULL);
}

/* A communicator that the program may free, and whose errors are returned. */
static inline MPI_Comm own_communicator(void)
{
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    return comm;
}

static inline bool all_agree(MPI_Comm comm, int flag)
{
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

static inline void shrink(MPI_Comm *comm)
{
    MPI_Comm survivors;
    MPIX_Comm_shrink(*comm, &survivors);
    MPI_Comm_free(comm);
    *comm = survivors;
}
