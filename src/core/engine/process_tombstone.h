/* How each process has terminated, whether it has a record or not. If that were forgotten with the record,
 * the process would come back to life when a late connection or another process next names it. Ranks that
 * terminate one after another for one cause, as those of a lost host do, share an entry. Call with the global
 * lock held. */
#pragma once

#include "core/engine/process.h"

/* It starts zeroed. */
struct tombstones {
    struct tombstone *entries; /* sorted by id; a hash table would take three times the memory */
    size_t count, capacity;
};

/* For a process that has none. */
void tombstone_add(struct tombstones *table, struct process_id id, struct process_end end);
/* Only for one that has finalized. */
void tombstone_remove(struct tombstones *table, struct process_id id);
/* The cause is TERMINATION_NONE if there is none. */
struct process_end tombstone_find(const struct tombstones *table, struct process_id id);
/* How far the nearest of the same world is, from `id` on, upwards or downwards; UINT64_MAX if there is none.
 */
uint64_t tombstone_distance(const struct tombstones *table, struct process_id id, bool upwards);

void tombstones_clear(struct tombstones *table);
