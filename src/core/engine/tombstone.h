/* What stays of a process that failed or left, once nothing refers to it. If that were forgotten too, the
 * process would come back to life when a late connection or another process next names it. Call with the
 * global lock held. */
#pragma once

#include "core/engine/process.h"

void tombstone_add(const struct process *process);
/* Gives a new record the state and the ended_order that its process had, if it has a tombstone. */
void tombstone_restore(struct process *process);
