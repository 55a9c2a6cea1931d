/* The checks of --check, which spec/check.md specifies. Nothing in this folder runs unless settings.check is
 * set. The entry points call collectives.h and requests.h (bindings/generator/checker_calls.py), and the
 * engine calls messages.h through a context's verifier. Call with the global lock held. */
#pragma once

#include "base/settings.h"
#include "core/checker/collectives.h"
#include "core/checker/messages.h"
#include "core/checker/requests.h"

/* Reports what the process leaves unfinished. For MPI_Finalize, once the process can start nothing more. */
void checker_finalize(void);
