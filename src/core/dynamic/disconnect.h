/* MPI_Comm_disconnect. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

int disconnect_comm(struct comm *comm);
