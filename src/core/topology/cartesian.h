/* Cartesian grids, in row-major order. */
#pragma once

#include "core/comm/comm.h"

int cartesian_create(struct comm *comm, int ndims, const int *dims, const int *periods, struct comm **result);
int cartesian_map(struct comm *comm, int ndims, const int *dims, int *rank);
int cartesian_get_ndims(struct comm *comm, int *ndims);
int cartesian_get(struct comm *comm, int room, int *dims, int *periods, int *coords);
int cartesian_rank(struct comm *comm, const int *coords, int *rank);
int cartesian_coords(struct comm *comm, int rank, int room, int *coords);
int cartesian_shift(struct comm *comm, int direction, int displacement, int *source, int *destination);
int cartesian_sub(struct comm *comm, const int *remain, struct comm **result);
