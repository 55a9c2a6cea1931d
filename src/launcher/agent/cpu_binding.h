/* Where on this machine each rank may run. Only the main thread may call these. */
#pragma once

#include "launcher/agent/agent_state.h"
#include "launcher/common/binding_policy.h"

#include <sched.h>

/* Takes the payload of AGENT_BINDING. Without that message no rank is bound. */
void cpu_binding_configure(const char *payload, size_t bytes);
/* Returns NULL, or a line that says what this host lacks, which the caller frees. */
char *cpu_binding_open(struct host_capacity *capacity);
/* The places of this host's ranks of a new world, by local rank, which the caller frees. They are the first
 * that no live rank has, so a rank that replaces another gets its processors. */
struct rank_place *cpu_binding_choose_places(const struct local_world *world, const struct launch_plan *plan);
/* The mask for sched_setaffinity, which the caller frees; NULL if the rank is not to be bound. */
cpu_set_t *cpu_binding_mask(const struct local_rank *child, size_t *bytes);
/* Prints the rank's line of --report-bindings, if that was given. */
void cpu_binding_report(const struct local_rank *child);
