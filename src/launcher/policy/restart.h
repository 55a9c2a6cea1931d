/* --on-failure restart (spec/restart.md). A failure terminates the job as under `abort`. But when the last
 * rank has gone, the agents clear their hosts of the attempt, and the first world is launched again. That is
 * a new world with a new id, so no process id is ever used twice. */
#pragma once

#include "launcher/policy/job.h"

/* The failure of this rank has just terminated the first world, and is the verdict so far. Decides whether
 * the job is restarted for it. */
void restart_on_failure(struct job *job, const struct rank *failed);
/* A rank has announced a quit. */
void restart_on_quit(struct job *job);
/* The job has made progress that a restart keeps, so --max-restarts counts from 0 again. */
void restart_on_new_checkpoint(struct job *job);
/* An AGENT_ATTEMPT_CLEARED. */
void restart_on_host_cleared(struct job *job, struct host *host);
/* A host that a spawn has added has become ready. */
void restart_on_added_host(struct job *job, struct host *host);
/* mpiexec has given up on the host, whose processes may still run. */
void restart_on_silent_host(struct job *job, const struct host *host);
void restart_on_lease_timer(struct job *job);
/* Call after each input, while no rank is left. Returns whether the job goes on. */
bool restart_advance(struct job *job);

static inline bool restart_is_under_way(const struct job *job)
{
    return job->restart.stage != RESTART_NONE;
}
