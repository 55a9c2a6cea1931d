/* One random schedule: faults first, then a calm in which all that was promised must come true. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Exits if a promise is broken. False if a quit's scope lay across a cut, so that it was only checked to end.
 */
bool schedule_run(uint64_t seed);
