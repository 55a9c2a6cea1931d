/* Tells each process that is spawned or is a replacement how it has come to be (base/lineage.h). The variable
 * in its world's plan is also mpiexec's own record. */
#pragma once

#include "base/lineage.h"
#include "launcher/policy/job.h"

/* Call before the plan of the attempt's next spawned world is launched. */
void rank_lineage_mark_spawn(const struct job *job, struct launch_plan *plan);
void rank_lineage_mark_replacement(struct app_context *application, const struct rank *replaced);
struct lineage rank_lineage(const struct rank *rank);
