/* New worlds, from the request of MPI_Comm_spawn until they have connected to their parent. A world that
 * cannot get so far is killed, and nothing that it does counts for the verdict. */
#pragma once

#include "launcher/policy/job.h"

/* A LINK_SPAWN. */
void spawn_on_request(struct job *job, const struct rank *parent, int number, const char *payload,
                      size_t bytes);
/* After any input: goes on with the requests whose added hosts are no longer starting. */
void spawn_launch_waiting(struct job *job);
void spawn_clear(struct job *job);
/* The steps of any request for a world, which has this number. The first refuses it if the job is ending. The
 * second is for a world that has just been launched, and takes its plan over. */
bool spawn_admit(struct job *job, const struct rank *parent, int number);
void spawn_begin(struct job *job, struct world *world, const struct rank *parent, int number,
                 struct launch_plan *plan);
void spawn_refuse(struct job *job, const struct rank *parent, int number, const char *reason);
/* The world has exchanged its addresses. Answers the parent, if that waits. */
void spawn_succeed(struct job *job, struct world *world);
/* For a world in WORLD_SPAWNING: gives its parent the reason, and kills it. */
void spawn_fail(struct job *job, struct world *world, const char *reason);
/* Kills it, and tells the parent nothing. */
void spawn_kill_world(struct job *job, struct world *world);

/* A LINK_NO_PARENT. */
void spawn_on_missed_parent(struct job *job, struct world *world);
/* After a rank has begun to leave or is gone: kills the worlds that therefore have no parent to connect to.
 */
void spawn_kill_orphans(struct job *job);
