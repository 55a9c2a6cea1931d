/* The first step of a save and of a restore: every rank learns what the others' stores have committed, and
 * where the copies go. No rank gets past it before all have left the call before, and before their writes to
 * the folder have ended. The caller owns the structure. Call with the global lock held. */
#pragma once

#include "core/checkpoint/placement.h"
#include "core/comm/comm.h"

/* What the ranks tell each other. Of each field the largest counts. */
struct survey_summary {
    uint64_t committed;    /* the commit record of the rank's store */
    uint64_t highest_id;   /* that it has seen, in memory or in the folder */
    uint64_t unwritten_id; /* the checkpoint whose part it has failed to write to the folder */
    uint64_t random_bits;  /* of rank 0 */
    uint64_t lacks_kept_memory;
    uint64_t has_lost_owner;
    uint64_t has_error;
};

struct survey {
    struct comm *comm;
    struct survey_summary own, all;
    struct placement placement;
    bool outlives_ranks; /* every store does */
    bool leads_store;    /* this is the lowest rank that has its store */
    int64_t start_time;  /* when the last rank had come */
};

/* Collective. Returns an explained error, and then needs no survey_end. */
int survey_begin(struct survey *survey, struct comm *comm);
void survey_end(struct survey *survey);

/* Collective. Replaces the id by the newest of the stores' commit records that is older, or NO_CHECKPOINT. */
int survey_find_older(const struct survey *survey, uint64_t *id);
/* An id that is newer than all that any rank has seen, and is the same in every rank. */
uint64_t survey_new_id(const struct survey *survey);
/* Discards what this store has of ranks whose copies now go elsewhere. Call once a checkpoint counts that has
 * every copy in its place. */
void survey_discard_misplaced_copies(const struct survey *survey);
