#include "launcher/agent/recent_revocations.h"

#include "base/clock.h"
#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>

/* A revocation that is passed on twice does no harm, so this need not be long. */
#define REMEMBERED_TIME (1 * SECOND)

struct revocation_key {
    uint64_t world, program, context;
};

struct recent_revocation {
    struct revocation_key key;
    int64_t forget_at;
    UT_hash_handle hh;
};

static struct recent_revocation *revocations; /* oldest first */

static void forget_old(int64_t now)
{
    while (revocations && revocations->forget_at <= now) {
        struct recent_revocation *oldest = revocations;
        assert(!oldest->hh.prev);
        HASH_DEL(revocations, oldest);
        free(oldest);
    }
}

bool recent_revocations_add(const struct local_rank *author, uint64_t context)
{
    int64_t now = clock_now();
    forget_old(now);
    struct revocation_key key = {author->id.world, author->program_count, context};
    struct recent_revocation *revocation;
    HASH_FIND(hh, revocations, &key, sizeof key, revocation);
    if (revocation)
        return false;
    revocation = memory_allocate(sizeof *revocation);
    *revocation = (struct recent_revocation){.key = key, .forget_at = now + REMEMBERED_TIME};
    HASH_ADD(hh, revocations, key, sizeof key, revocation);
    return true;
}
