/* How far apart the cores of two ranks are. A hypervisor moves a guest's cores every few seconds, between
 * ones that share a cache and ones that do not, and that changes every time severalfold. */
#pragma once

#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DISTANCE_TRIALS = 4, DISTANCE_TRIPS = 100, DISTANCE_PAGE = 4096, NEAR_NANOSECONDS = 100 };

/* A word that both ranks see, whatever the library's transport. */
static inline _Atomic long *distance_open(MPI_Comm comm, int rank)
{
    int file = open("distance", O_RDWR | O_CREAT, 0600);
    void *page = ftruncate(file, DISTANCE_PAGE)
                     ? MAP_FAILED
                     : mmap(NULL, DISTANCE_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED)
        MPI_Abort(comm, 1);
    close(file);
    MPI_Barrier(comm);
    if (rank == 0)
        unlink("distance");
    return page;
}

/* "near" or "far" at rank 0 of two, by the time that a cache line takes to cross; otherwise "any".
 * Collective. */
static inline const char *distance_name(MPI_Comm comm)
{
    static const char *const names[] = {"any", "near", "far"};
    static _Atomic long *word;
    static long turn;
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (size != 2)
        return names[0];
    word = word ? word : distance_open(comm, rank);
    double least = 1;
    for (int trial = 0; trial < DISTANCE_TRIALS; trial++) {
        double began = MPI_Wtime();
        for (int trip = 0; trip < DISTANCE_TRIPS; trip++, turn += 2) {
            for (unsigned spins = 1; *word != turn + rank; spins++)
                if (spins % 4096 == 0)
                    sched_yield();
            atomic_store_explicit(word, turn + rank + 1, memory_order_release);
        }
        double each = (MPI_Wtime() - began) / (2 * DISTANCE_TRIPS);
        least = each < least ? each : least;
    }
    return names[least < NEAR_NANOSECONDS * 1e-9 ? 1 : 2];
}
