/* What stays of a process that failed or left, once nothing refers to it. If that were forgotten too, the
 * process would come back to life when a late connection or another process next names it. Call with the
 * global lock held. */
#pragma once

#include "core/engine/process.h"

/* It starts zeroed. */
struct tombstones {
    struct tombstone *entries; /* sorted by id; a hash table would take three times the memory */
    size_t count, capacity;
};

void tombstone_add(struct tombstones *table, const struct process *process);
/* Gives a new record the state and the termination_order that its process had, if it has a tombstone. */
void tombstone_restore(struct tombstones *table, struct process *process);

void tombstones_clear(struct tombstones *table);
