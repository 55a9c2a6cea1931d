/* A context: a space in which messages match, named by the same 64 bits in every process that uses it.
 *
 * Ids are derived, not negotiated: a child's is a hash of its parent's and of what its members all know,
 * such as how many children came before. So none is ever reused or runs out, and a failure cannot leave
 * members with different ones. Messages that arrive before the context is opened are kept for it; those that
 * arrive shortly after it is closed are dropped. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/engine/match.h"

#include <uthash.h>

struct engine;
struct send_verifier;

struct context {
    struct engine *engine;
    uint64_t id;
    int error; /* not 0: every operation on the context fails with it */
    int references;
    const struct send_verifier *verifier; /* NULL, unless its owner has set one (transfer.h) */
    struct match_queue posted, unexpected;
    bool retired;
    bool is_tombstone; /* retired, or failed before it was opened: kept only for a while */
    struct context *prev, *next;
    UT_hash_handle hh;
};

uint64_t context_derive(uint64_t parent, const void *distinction, size_t bytes);
/* This process's share of the id of a context that has no parent to be derived from. */
uint64_t context_draw_nonce(struct engine *engine);

/* Returns a reference; transfers under way hold their own. */
struct context *context_open(struct engine *engine, uint64_t id);
/* When the last reference goes, unreceived messages are dropped and the id is retired. */
void context_close(struct context *context);

/* The rest is for the engine. */

void context_table_open(struct engine *engine);
/* Frees every context, referenced or not, with its unexpected messages. */
void context_table_clear(struct engine *engine);
struct context *context_find(struct engine *engine, uint64_t id);
struct context *context_find_or_create(struct engine *engine, uint64_t id);
static inline void context_retain(struct context *context)
{
    context->references++;
}

void context_retire(struct context *context);
static inline void context_release(struct context *context)
{
    if (unlikely(--context->references == 0))
        context_retire(context);
}

void context_set_error(struct context *context, int error);

struct context_failure {
    uint64_t id;
    int64_t error;
};
enum { CONTEXT_RECENT_FAILURES = 64 };
/* The latest failures, in no order. Returns how many there are. */
size_t context_recent_failures(struct engine *engine, const struct context_failure **failures);
