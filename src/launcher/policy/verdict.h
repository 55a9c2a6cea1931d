/* Compares what has happened in a job, in the order of spec/verdict.md, and keeps the one outcome to report.
 * A verdict starts zeroed, and owns its line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each takes precedence over those above it. */
enum outcome_kind {
    OUTCOME_NONE,
    OUTCOME_LOSS, /* a failure or abort that the job went on after; it counts only if no rank survives */
    OUTCOME_EXIT, /* an exit status */
    OUTCOME_QUIT,
    OUTCOME_FATAL,    /* a failure or abort that terminated the job */
    OUTCOME_CANCELED, /* by the time limit or a signal to mpiexec */
};

struct outcome {
    enum outcome_kind kind;
    int status;
    /* Whose it is. Of two quits that of the lower rank counts; of two others of one kind, the first. */
    unsigned world_number;
    uint32_t rank;
};

struct verdict {
    struct outcome outcome;
    char *line;           /* or NULL */
    bool has_survivor;    /* some rank has exited in an orderly way */
    bool has_lost_output; /* with a host whose ranks had all exited, so that no outcome shows it */
};

/* The line may be NULL, and is copied. */
void verdict_note(struct verdict *verdict, struct outcome outcome, const char *line);
int verdict_status(const struct verdict *verdict);
void verdict_clear(struct verdict *verdict);
