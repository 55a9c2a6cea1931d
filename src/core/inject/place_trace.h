/* Tells `mpiscenario explore` of each call and point that this process passes, and from where in the program.
 * The processes of a job append to one file, which so has the places in the order of time, also those of a
 * process that is killed. tools/mpiscenario/place_trace.py reads it; the two are of one build, and the file
 * is not kept. Any thread may call, without the global lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum place_kind {
    PLACE_CALL = 'C',
    PLACE_PROTOCOL_POINT = 'P',
    PLACE_PROGRAM_POINT = 'N',
    PLACE_WILDCARD = 'W', /* the present call receives from MPI_ANY_SOURCE */
    PLACE_ERROR = 'E',    /* it raises an error */
    PLACE_LIMIT = 'L',    /* the process's later places are left out */
};

/* Call once, before other threads start. Returns an explained error. */
int place_trace_prepare(void);
bool place_trace_is_on(void);
/* Does nothing unless the trace is on. */
void place_trace_add(enum place_kind kind, const char *name, uint64_t occurrence);
