/* Brings the copies of a checkpoint to where a save would now put them. Ranks may have moved to other hosts
 * since it was saved, and stores may be gone. Call with the global lock held. */
#pragma once

#include "core/checkpoint/survey.h"

enum { NO_RANK_LOST = -1 };

/* Collective, for a checkpoint that has counted. If some part is in no store, `*lost_rank` is the lowest such
 * rank, and nothing is changed. Otherwise every store gets its copies and the commit record. Returns an
 * explained error, also if the checkpoint has another number of ranks. */
int copy_repair(const struct survey *survey, uint64_t id, int *lost_rank);
