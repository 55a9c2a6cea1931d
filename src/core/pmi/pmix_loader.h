/* Loads the PMIx library, only if a launcher that speaks it has started this process: with what it needs, it
 * would slow the start of every other rank. It stays loaded. Call during start-up. */
#pragma once

#include <pmix.h>

#define PMIX_FUNCTIONS(X) \
    X(Abort)              \
    X(Commit) X(Error_string) X(Fence) X(Finalize) X(Get) X(Info_load) X(Init) X(Put) X(Value_destruct)

/* PMIx_Get is `Get`, and so on. */
struct pmix_functions {
#define PMIX_FUNCTION_FIELD(name) __typeof__(PMIx_##name) *name; // NOLINT(bugprone-macro-parentheses): a name
    PMIX_FUNCTIONS(PMIX_FUNCTION_FIELD)
#undef PMIX_FUNCTION_FIELD
};
extern struct pmix_functions libpmix;

/* Returns an explained error. */
int libpmix_load(void);
