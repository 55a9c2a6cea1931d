/* Which processes of other worlds this one is connected to. Each communicator that has such members connects
 * them, until it is disconnected; freeing it is not enough. The control plane and the launcher are kept up to
 * date, since they pass terminations along these connections. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Call once, before any communicator is made. */
void connected_worlds_watch_comms(void);

/* Whether this process is connected to another world directly. Any thread may call it, without the lock. */
bool connected_worlds_exist(void);

/* The two steps of MPI_Comm_disconnect. After the first, no termination spreads through this communicator,
 * but its members can still exchange messages. It is false, and the second must not follow, if they are all
 * of this world. */
bool connected_worlds_begin_disconnect(struct comm *comm);
void connected_worlds_finish_disconnect(const struct comm *comm);
