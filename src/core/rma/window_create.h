/* Makes a window. Nobody goes on to access one whose memory some member lacks, or does not have yet. Errors
 * are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

struct construction;
struct window;

/* The standard's four constructors. `result` receives the address of allocated memory. */
int window_create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, struct info *info, struct comm *comm,
                  void *result, struct window **created);

struct window_arguments {
    int flavor;
    void *base;
    MPI_Aint size, unit;
    struct info *info;
};

/* For a file, which keeps its shared pointer in a window on its own communicator, so that the two are made,
 * revoked and freed together. `all_have_error` is as in collective_error.h. */
int window_create_on(struct comm *comm, const struct window_arguments *arguments, void *address,
                     struct window **created, bool *all_have_error);
/* Returns the error of a constructor that has run on the new communicator. */
int window_end_construction(struct construction *construction, const struct comm *parent, int error,
                            bool all_have_error);
