/* The faults of one measured run, in the language of mpiexec --inject, and the ranks that each strikes. The
 * caller owns a plan. */
#pragma once

#include "ft/protocol/rank_set.h"
#include "launcher/common/failure_model.h"
#include "world.h"

struct fault_plan {
    struct fault_list list;
    struct failure_times times[FAULT_LIMIT];
    uint64_t firings[FAULT_LIMIT];
    char seed[24];
};

/* Exits for a fault that is malformed, or that the simulator does not have. */
void fault_plan_create(struct fault_plan *plan, const char *text, const struct conditions *conditions,
                       uint64_t seed);
void fault_plan_destroy(struct fault_plan *plan);
/* Whether some fault repeats for ever. */
bool fault_plan_is_endless(const struct fault_plan *plan);
/* From the start of the run, or NEVER. */
int64_t fault_plan_next_time(const struct fault_plan *plan);
/* Takes the fault of that time, and picks its ranks in the present world. They are none if no target is
 * running. */
const struct fault *fault_plan_take(struct fault_plan *plan, struct rank_range *ranks);
