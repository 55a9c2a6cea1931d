/* Makes each MPI call a step of a deterministic run: it takes a little virtual time, may be delayed, and is
 * where a rank that never waits gives way to the others. */
#pragma once

/* Returns an explained error. */
int call_steps_start(void);
