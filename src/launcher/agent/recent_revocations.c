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
    struct recent_revocation *added =
        memory_copy(&(struct recent_revocation){.key = {author->id.world, author->program_count, context},
                                                .forget_at = now + REMEMBERED_TIME},
                    sizeof *added);
    struct recent_revocation *earlier;
    HASH_FIND(hh, revocations, &added->key, sizeof added->key, earlier);
    if (earlier) {
        free(added);
        return false;
    }
    HASH_ADD(hh, revocations, key, sizeof added->key, added);
    return true;
}
