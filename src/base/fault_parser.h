/* Faults to inject, as users write them: "kill rank=2 at=MPI_Allreduce:3". mpiexec and every rank read the
 * same text and seed, and so draw the same targets and times. docs/faults.md has the language. */
#pragma once

#include "base/clock.h"
#include "base/mpi_function_list.h"
#include "base/tracepoint.h"

enum { FAULT_LIMIT = 64, FAULT_PROBLEM_BYTES = 256, FAULT_TEXT_BYTES = 160 };

enum fault_action {
    FAULT_KILL,
    FAULT_SIGNAL,
    FAULT_EXIT,
    FAULT_ABORT,
    FAULT_QUIT,
    FAULT_WARN,
    FAULT_FREEZE,
    FAULT_SLOW,
    FAULT_DROP,
    FAULT_DELAY,
    FAULT_CUT, /* this and all below need mpiexec */
    FAULT_PARTITION,
    FAULT_KILL_HOST,
    FAULT_KILL_LAUNCHER,
    FAULT_FREEZE_LAUNCHER,
    FAULT_ACTIONS
};

enum fault_trigger {
    TRIGGER_BEFORE_CALL,
    TRIGGER_AFTER_CALL,
    TRIGGER_POINT,
    TRIGGER_PROGRAM_POINT,
    TRIGGER_TIME,
    TRIGGER_FAULT
};

/* When it may fire, under --on-failure restart. */
enum fault_attempts {
    FAULT_ANY_ATTEMPT, /* the first that gets to its trigger */
    FAULT_ONE_ATTEMPT,
    FAULT_EVERY_ATTEMPT,
};

struct fault {
    enum fault_action action;
    enum fault_trigger trigger;
    uint32_t rank;                        /* where it fires, in the first world */
    int place;                            /* the call, the point or the earlier fault */
    char point[PROGRAM_POINT_NAME_BYTES]; /* of TRIGGER_PROGRAM_POINT */
    uint64_t occurrence;                  /* from 1 */
    int64_t time;                         /* after MPI_Init, or after the earlier fault */
    int64_t duration;                     /* NEVER for good */
    int64_t amount;                       /* of a slowing or a delay */
    enum fault_attempts attempts;
    uint32_t restart_count; /* before FAULT_ONE_ATTEMPT */
    int number;             /* a signal or a status */
    /* The ranks from `first` to before `end`: the far end of a cut, or one side of a partition. */
    uint32_t first;
    uint32_t end;
    bool one_way;
    char text[FAULT_TEXT_BYTES];
};

struct fault_list {
    struct fault faults[FAULT_LIMIT];
    int count;
};

/* Reads faults between semicolons. False, with one line in `problem`, if one is malformed. */
bool faults_parse(const char *text, const char *seed, uint32_t world_size, struct fault_list *list,
                  char *problem);
const char *fault_action_name(enum fault_action action);

/* Whether it needs mpiexec's help. */
static inline bool fault_needs_mpiexec(const struct fault *fault)
{
    /* A stopped process cannot continue itself. */
    bool is_timed_freeze = fault->action == FAULT_FREEZE && fault->duration != NEVER;
    return fault->action >= FAULT_CUT || fault->trigger == TRIGGER_FAULT || is_timed_freeze;
}
