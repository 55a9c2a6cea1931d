/* The buffers that make up this process's part of a checkpoint. The program owns their memory. Call with the
 * global lock held. */
#pragma once

#include "core/datatype/datatype.h"

#include <mpix_checkpoint.h>
#include <uthash.h>

struct protected_buffer {
    char name[MPIX_MAX_CHECKPOINT_NAME]; /* padded with zeros */
    void *address;
    struct datatype *datatype;
    uint64_t bytes; /* when packed */
    UT_hash_handle hh;
};

/* MPIX_Checkpoint_protect. */
int protected_buffers_set(const char *name, void *address, MPI_Count count, struct datatype *datatype);

/* Between these two the set cannot change, although other threads may enter the library. The first returns an
 * explained error if it is frozen already. */
int protected_buffers_freeze(void);
void protected_buffers_thaw(void);

/* The others follow through hh.next, in the order in which they were first protected. */
const struct protected_buffer *protected_buffers_first(void);
/* NULL if there is none. */
const struct protected_buffer *protected_buffers_find(const char *name);
uint32_t protected_buffers_count(void);
