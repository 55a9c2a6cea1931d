#include "base/deterministic/redirect.h"

#include "base/deterministic/redirect_descriptors.h"
#include "base/deterministic/redirect_signals.h"
#include "base/deterministic/redirect_threads.h"
#include "base/deterministic/redirect_time.h"
#include "base/got_patch.h"

size_t redirect_apply(const void *address, const struct redirection *table, size_t count)
{
    size_t done = 0;
    for (size_t i = 0; i < count; i++)
        done += got_patch_replace(address, table[i].name, table[i].replacement);
    return done;
}

bool redirect_own_calls(void)
{
    static const char own_address;
    return redirect_time(&own_address) && redirect_descriptors(&own_address) &&
           redirect_threads(&own_address) && redirect_signals(&own_address);
}
