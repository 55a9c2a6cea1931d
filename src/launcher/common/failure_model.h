/* When failures come: at intervals, at random, or as a recorded trace has them. mpiexec and the simulator
 * share these. The caller owns a trace, which starts zeroed. Any thread may call. */
#pragma once

#include "base/fault.h"

struct traced_failure {
    int64_t time;
    char *target; /* a rank or a host, as written; NULL if the line names none */
    size_t order; /* in the file */
};

struct failure_trace {
    struct traced_failure *failures; /* in the order of time */
    size_t count;
    /* The caller sets it. Returns NULL for a target that the job has, or else why not, allocated. */
    char *(*check_target)(const struct failure_trace *trace, const char *target);
};

/* Reads lines "TIME [TARGET]", with blanks or a comma between. Returns NULL, or what is wrong and where,
 * which the caller frees. */
char *failure_trace_read(struct failure_trace *trace, const char *path);
void failure_trace_clear(struct failure_trace *trace);

/* The times of one series of faults, in turn. The caller sets the first three fields. */
struct failure_times {
    const struct fault *fault;
    int index; /* of the fault, in its list */
    struct failure_trace trace;
    const char *seed;
    uint64_t passed; /* how many times have come */
    int64_t due;     /* the next, or NEVER */
};

/* The seed must outlast the times. */
void failure_times_start(struct failure_times *times, const char *seed);
void failure_times_advance(struct failure_times *times);
/* What the trace names for the time that is due, or NULL. */
const char *failure_times_target(const struct failure_times *times);
/* Which of so many candidates is to fail at that time. */
uint64_t failure_times_pick(const struct failure_times *times, uint64_t count);
