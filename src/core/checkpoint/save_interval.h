/* When the next checkpoint is due. Times are in nanoseconds. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* MPIX_Checkpoint_due. */
int save_interval_is_due(struct comm *comm, int *due);

/* A save has ended. It answers a warning if any rank had been warned. */
void save_interval_note_save(int64_t cost, bool answers_warning);
/* A checkpoint has been restored. Until a save is measured, its cost stands for that of one. */
void save_interval_note_restore(int64_t cost);

/* The time from the end of one save to the start of the next that loses the least work, by J. T. Daly's
 * higher-order estimate. `mtbf` may be NEVER. */
int64_t save_interval_by_daly(int64_t cost, int64_t mtbf);
