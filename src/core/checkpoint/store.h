/* A store: the copies of parts that one host has, in memory that the launcher keeps (pmi_open_kept_memory).
 * The ranks of a host share its store. Under a launcher that keeps no memory, each process has its own.
 *
 * A store has two slots for each rank of the communicator, and a commit record. A slot's label says whose
 * part of which checkpoint it holds. The label is cleared before the slot is written and is set afterwards,
 * so it is true whenever the writer is killed. The collective steps of a save and of a restore give each slot
 * one writer, and keep the readers of that communicator away meanwhile.
 *
 * The module owns the slots. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/checkpoint/checkpoint_id.h"
#include "core/checkpoint/memfd.h"
#include "core/checkpoint/part.h"

#include <uthash.h>

struct slot_label {
    uint64_t id; /* NO_CHECKPOINT if the slot holds no whole part */
    uint64_t bytes;
    uint64_t rank_count;
    uint64_t unused; /* so that no label straddles two pages */
};

/* A slot that this process has opened. */
struct slot {
    struct part *part;
    /* The rest is the store's. */
    uint32_t number;
    int descriptor;
    struct memfd_mapping mapping;
    UT_hash_handle hh;
};

/* The rest need this. It may be repeated. */
int store_open(void);
/* Equal for the processes that share the store; never 0. */
uint64_t store_identity(void);

/* The commit record: the newest checkpoint that this store knows to count, or NO_CHECKPOINT. */
uint64_t store_committed(void);
void store_commit(uint64_t id);

/* The store has no part of this rank or of a higher one. */
int store_rank_limit(void);
/* The label of the rank's slot that holds this checkpoint; all zeros if neither does. */
struct slot_label store_find(int rank, uint64_t id);
/* That slot, which must exist. */
int store_open_for_reading(int rank, uint64_t id, struct slot **slot);

/* A slot of the rank that does not hold `spared_id`, with room for `bytes` and with its label cleared. */
int store_open_for_writing(int rank, uint64_t spared_id, uint64_t bytes, struct slot **slot);
/* Sets the label from the part, which has been written in full. */
void store_seal(const struct slot *slot);

/* A process reads its part after the last collective step, and may be no member of the next communicator that
 * saves. So it locks the slot before that step, and whoever would overwrite or discard the slot waits. One
 * slot is locked at a time. */
void store_lock(const struct slot *slot);
/* Does nothing if none is locked. The folder's writer may call this too. */
void store_unlock(void);

/* Gives the memory of both slots of the rank back to the system. */
void store_discard(int rank);
