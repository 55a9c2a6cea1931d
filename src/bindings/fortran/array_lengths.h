/* The lengths of array arguments that follow from a communicator, which is given by its Fortran handle. A
 * conversion needs them before the C function is called. Any thread may call. */
#pragma once

#include <stdbool.h>

int comm_count_peers(int comm);
int comm_count_sources(int comm);
int comm_count_destinations(int comm);
bool comm_is_root(int comm, int root);
