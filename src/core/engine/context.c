#include "core/engine/context.h"

#include "base/memory.h"
#include "core/engine/engine_state.h"
#include "core/engine/unexpected_message.h"

#include <sodium.h>
#include <utlist.h>

/* A message for an id that is forgotten is kept as if the id were new, so this only bounds a leak. */
enum { MAX_TOMBSTONES = 1024 };

uint64_t context_derive(uint64_t parent, const void *distinction, size_t bytes)
{
    unsigned char key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t id;
    memcpy(key, &parent, sizeof parent);
    crypto_shorthash((unsigned char *)&id, distinction, bytes, key);
    return id;
}

struct context *context_find(struct engine *engine, uint64_t id)
{
    struct context *context;
    /* An id is a hash already. */
    HASH_FIND_BYHASHVALUE(hh, engine->contexts, &id, sizeof id, (unsigned)id, context);
    return context;
}

struct context *context_find_or_create(struct engine *engine, uint64_t id)
{
    struct context *context = context_find(engine, id);
    if (!context) {
        context = memory_zeroed(1, sizeof *context);
        context->engine = engine;
        context->id = id;
        HASH_ADD_BYHASHVALUE(hh, engine->contexts, id, sizeof id, (unsigned)id, context);
    }
    engine->latest_context = context;
    return context;
}

static void revive(struct context *context)
{
    if (!context->is_tombstone)
        return;
    DL_DELETE(context->engine->context_tombstones, context);
    context->engine->context_tombstone_count--;
    context->is_tombstone = false;
}

static void forget(struct context *context)
{
    revive(context);
    if (context->engine->latest_context == context)
        context->engine->latest_context = &context->engine->no_context;
    HASH_DEL(context->engine->contexts, context);
    free(context);
}

static void make_tombstone(struct context *context)
{
    revive(context);
    DL_APPEND(context->engine->context_tombstones, context);
    context->is_tombstone = true;
    if (++context->engine->context_tombstone_count > MAX_TOMBSTONES)
        forget(context->engine->context_tombstones);
}

struct context *context_open(struct engine *engine, uint64_t id)
{
    struct context *context = context_find_or_create(engine, id);
    revive(context);
    context->retired = false;
    context_retain(context);
    return context;
}

void context_retire(struct context *context)
{
    context->retired = true;
    unexpected_drop_all(context);
    make_tombstone(context);
}

void context_close(struct context *context)
{
    context_release(context);
}

void context_set_error(struct context *context, int error)
{
    context->error = error;
    struct engine *engine = context->engine;
    size_t oldest = engine->failure_count++ % CONTEXT_RECENT_FAILURES;
    engine->recent_failures[oldest] = (struct context_failure){.id = context->id, .error = error};
    if (!context->references)
        make_tombstone(context);
}

size_t context_recent_failures(struct engine *engine, const struct context_failure **failures)
{
    *failures = engine->recent_failures;
    return engine->failure_count < CONTEXT_RECENT_FAILURES ? engine->failure_count : CONTEXT_RECENT_FAILURES;
}

uint64_t context_draw_nonce(struct engine *engine)
{
    return engine->setup.random_source->next(engine->setup.random_source);
}

void context_table_open(struct engine *engine)
{
    /* Its id is as unlikely to be that of a real context as any two of those are to be equal. */
    engine->no_context =
        (struct context){.engine = engine, .id = UINT64_C(0x6e6f7468696e6721), .retired = true};
    engine->latest_context = &engine->no_context;
}

void context_table_clear(struct engine *engine)
{
    struct context *context, *next;
    HASH_ITER (hh, engine->contexts, context, next) {
        unexpected_drop_all(context);
        forget(context);
    }
}
