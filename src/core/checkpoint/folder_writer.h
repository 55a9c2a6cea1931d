/* Writes this rank's part to the folder on a thread of its own, while the program computes. Rank 0's thread
 * also removes old checkpoints. One write is under way at a time. Call with the global lock held. */
#pragma once

#include "core/checkpoint/part.h"

struct folder_task {
    const struct part *part; /* its slot is locked, and the writer unlocks it */
    uint64_t abandoned_id;   /* some rank has failed to write this one, so it is to be removed; or 0 */
    bool is_awaited;         /* the caller will take the error. Otherwise it is printed as a warning */
};

/* Only after a wait. */
void folder_writer_start(struct folder_task task);

/* Each returns once no write is under way, and leaves the global lock meanwhile. */

/* The checkpoint of the last write if that has failed, else NO_CHECKPOINT. */
uint64_t folder_writer_wait(void);
/* The explained error of the last write. */
int folder_writer_wait_for_error(void);
