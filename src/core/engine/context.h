/* A context: a space in which messages match, named by the same 64 bits in every process that uses it.
 *
 * Names are derived, not negotiated: a child's is a hash of its parent's and of what its members all know,
 * such as how many children came before. So none is ever reused or runs out, and a failure cannot leave
 * members with different ones. Messages that arrive before the context is opened are kept for it; those that
 * arrive shortly after it is closed are dropped. Call from inside the gate. */
#pragma once

#include "core/engine/match.h"

#include <uthash.h>

struct context {
    uint64_t id;
    int error; /* not 0: every operation on the context fails with it */
    int references;
    struct match_queue posted, unexpected;
    UT_hash_handle hh;
};

uint64_t context_derive(uint64_t parent, const void *distinction, size_t bytes);

/* Returns a reference; transfers under way hold their own. */
struct context *context_open(uint64_t id);
/* When the last reference goes, unreceived messages are dropped and the name is retired. */
void context_close(struct context *context);
/* The same for a name that will be opened again: unreceived messages are kept for that. */
void context_set_aside(struct context *context);
