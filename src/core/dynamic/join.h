/* MPI_Comm_join: two processes swap the names of ports over the user's socket, and one connects to the other.
 * Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

int join_over_socket(int descriptor, struct comm **result);
