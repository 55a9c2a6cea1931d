/* New worlds, from the request of MPI_Comm_spawn until they have met their parent. A world that cannot get so
 * far is killed, and nothing that it does counts for the verdict. */
#pragma once

#include "launcher/front/job.h"

/* A LINK_SPAWN. */
void spawns_start(struct rank *parent, int number, const char *payload, size_t bytes);
/* Every rank of the world has given its card. */
void spawns_succeed(struct world *world);
/* Tells the rank that waits for this world that it will not come, and kills it. False if none waits. */
bool spawns_fail(struct world *world, const char *reason);

/* A LINK_NO_PARENT. */
void spawns_hear_no_parent(struct world *world);
/* After a rank has begun to leave or is gone: kills the worlds that have therefore no parent to meet. */
void spawns_cancel_orphans(void);
/* The first world's parent is the process that has run this mpiexec, since it had no launcher to ask. */
void spawns_watch_outside_parent(pid_t parent);
