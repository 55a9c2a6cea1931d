/* Where a deterministic run meets the system. The clock of the library and of mpiexec, the sleep of their
 * waits and event loops, their locks and their signals all end in a few functions of the C library. These are
 * redirected to the scheduler (turn.h) by rewriting the global offset table, so an ordinary run has not even
 * a branch for it. In a thread that takes no turns, each replacement calls the original.
 *
 * Call before the process has other threads. */
#pragma once

#include "base/got_patch.h"

/* The conditional makes the compiler compare the two types. */
#define REDIRECTION(name, replacement)                         \
    {                                                          \
#name, (void (*)(void))(true ? (replacement) : (name)) \
    }

/* For the object that holds this code: the library, or mpiexec. False where the system does not allow it. */
bool redirect_own_calls(void);
