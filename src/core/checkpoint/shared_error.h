/* Makes an error that one rank has met the error of all. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Collective. `error` is explained, or is MPI_SUCCESS. Returns that of the lowest rank that has one,
 * explained, or the error of the collective itself. So success shows that every rank has come here without an
 * error. */
int shared_error(struct comm *comm, int error);
