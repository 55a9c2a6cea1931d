#include "core/engine/context.h"

#include "base/memory.h"
#include "core/engine/state.h"
#include "core/engine/unexpected.h"

#include <sodium.h>
#include <utlist.h>

/* A message for a name that is forgotten is kept as if the name were new, so this only bounds a leak. */
enum { MOST_DORMANT = 1024 };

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
    /* A name is a hash already. */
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
    return engine->latest_context = context;
}

static void wake(struct context *context)
{
    if (!context->dormant)
        return;
    DL_DELETE(context->engine->dormant_contexts, context);
    context->engine->dormant_count--;
    context->dormant = false;
}

static void forget(struct context *context)
{
    wake(context);
    if (context->engine->latest_context == context)
        context->engine->latest_context = &context->engine->no_context;
    HASH_DEL(context->engine->contexts, context);
    free(context);
}

static void put_to_rest(struct context *context)
{
    wake(context);
    DL_APPEND(context->engine->dormant_contexts, context);
    context->dormant = true;
    if (++context->engine->dormant_count > MOST_DORMANT)
        forget(context->engine->dormant_contexts);
}

struct context *context_open(struct engine *engine, uint64_t id)
{
    struct context *context = context_find_or_create(engine, id);
    wake(context);
    context->retired = false;
    context_retain(context);
    return context;
}

void context_retire(struct context *context)
{
    context->retired = true;
    unexpected_drop_all(context);
    put_to_rest(context);
}

void context_close(struct context *context)
{
    context_release(context);
}

void context_set_error(struct context *context, int error)
{
    context->error = error;
    context->engine->recent_failures[context->engine->failure_count++ % CONTEXT_RECENT_FAILURES] =
        (struct context_failure){context->id, error};
    if (!context->references)
        put_to_rest(context);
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
