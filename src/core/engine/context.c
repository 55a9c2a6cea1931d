#include "core/engine/context.h"

#include "base/memory.h"

#include <sodium.h>
#include <utlist.h>

/* A message for a name that is forgotten is kept as if the name were new, so this only bounds a leak. */
enum { MOST_DORMANT = 1024 };

static struct context nothing = {.id = UINT64_C(0x6e6f7468696e6721), .retired = true};
struct context *context_latest = &nothing;
void (*context_retired_hook)(struct context *context);

static struct context *contexts, *dormant; /* the second: oldest first */
static int dormant_count;
static struct context_failure recent_failures[CONTEXT_RECENT_FAILURES];
static size_t failure_count;

uint64_t context_derive(uint64_t parent, const void *distinction, size_t bytes)
{
    unsigned char key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t id;
    memcpy(key, &parent, sizeof parent);
    crypto_shorthash((unsigned char *)&id, distinction, bytes, key);
    return id;
}

struct context *context_first(void)
{
    return contexts;
}

struct context *context_find(uint64_t id)
{
    struct context *context;
    /* A name is a hash already. */
    HASH_FIND_BYHASHVALUE(hh, contexts, &id, sizeof id, (unsigned)id, context);
    return context;
}

struct context *context_find_or_create(uint64_t id)
{
    struct context *context = context_find(id);
    if (!context) {
        context = memory_zeroed(1, sizeof *context);
        context->id = id;
        HASH_ADD_BYHASHVALUE(hh, contexts, id, sizeof id, (unsigned)id, context);
    }
    return context_latest = context;
}

static void wake(struct context *context)
{
    if (!context->dormant)
        return;
    DL_DELETE(dormant, context);
    dormant_count--;
    context->dormant = false;
}

static void forget(struct context *context)
{
    wake(context);
    if (context_latest == context)
        context_latest = &nothing;
    HASH_DEL(contexts, context);
    free(context);
}

static void put_to_rest(struct context *context)
{
    wake(context);
    DL_APPEND(dormant, context);
    context->dormant = true;
    if (++dormant_count > MOST_DORMANT)
        forget(dormant);
}

struct context *context_open(uint64_t id)
{
    struct context *context = context_find_or_create(id);
    wake(context);
    context->retired = context->set_aside = false;
    context_retain(context);
    return context;
}

void context_retire(struct context *context)
{
    if (context->set_aside && !context->error) {
        if (!context->unexpected.head)
            forget(context);
        return;
    }
    context->retired = !context->set_aside;
    if (context->unexpected.head)
        context_retired_hook(context);
    put_to_rest(context);
}

void context_close(struct context *context)
{
    context_release(context);
}

void context_set_aside(struct context *context)
{
    context->set_aside = true;
    context_release(context);
}

void context_set_error(struct context *context, int error)
{
    context->error = error;
    recent_failures[failure_count++ % CONTEXT_RECENT_FAILURES] = (struct context_failure){context->id, error};
    if (!context->references)
        put_to_rest(context);
}

size_t context_recent_failures(const struct context_failure **failures)
{
    *failures = recent_failures;
    return failure_count < CONTEXT_RECENT_FAILURES ? failure_count : CONTEXT_RECENT_FAILURES;
}
