/* The engine behind this process's MPI functions. It is global because the standard gives a process one
 * identity and one space of communicators. core/init opens it; the engine's own files never name it. */
#pragma once

#include "core/engine/engine_state.h"

extern struct engine *const library_engine;
/* Its `progress`. */
extern struct progress *const library_progress;
