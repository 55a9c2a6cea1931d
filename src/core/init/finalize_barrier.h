/* The wait for the other processes at the end of MPI, which the control plane carries out so that failures do
 * not hold it up. Call with the global lock held. */
#pragma once

#include <stdbool.h>

/* Returns when every process of this world, or by default of every connected world, has entered it or has
 * terminated. A process passes it once, and a later call does nothing. */
void finalize_barrier_wait(void);
bool finalize_barrier_is_entered(void);
bool finalize_barrier_is_passed(void);
