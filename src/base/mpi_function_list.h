/* The MPI functions by number and by name, and the place where fault injection sees each call. The list is
 * generated from the API table. Only fault injection's set-up sets the hook, before any other thread
 * starts; any thread may then call it.
 */
#pragma once

#include "base/compiler.h"
#include "generated/call_list.h"

/* In the order of strcmp. A call through PMPI_ has the number of its MPI_ name. */
enum call {
#define CALL_ENUMERATOR(name) CALL_##name,
    EACH_CALL(CALL_ENUMERATOR)
#undef CALL_ENUMERATOR
        CALL_COUNT
};

enum call_moment { CALL_BEFORE, CALL_AFTER };

const char *call_name(enum call call);

/* Runs without the global lock, unless the call was made from inside it. */
extern void (*trace_call_hook)(enum call call, enum call_moment moment);

static inline void trace_call(enum call call, enum call_moment moment)
{
    if (unlikely(trace_call_hook))
        trace_call_hook(call, moment);
}
