/* A fault to inject, as fault_parser.h reads it, and what mpiexec tells the ranks of it. Plain values; any
 * thread may call. docs/faults.md has the meaning of each part. */
#pragma once

#include "base/clock.h"
#include "base/lineage.h"
#include "base/tracepoint.h"

enum { FAULT_LIMIT = 64, FAULT_TEXT_BYTES = 160, FAULT_NAME_BYTES = 256, FAULT_PATH_BYTES = 1024 };

enum fault_action {
    FAULT_KILL,
    FAULT_SIGNAL,
    FAULT_EXIT,
    FAULT_ABORT,
    FAULT_QUIT,
    FAULT_WARN,
    FAULT_FREEZE,
    FAULT_SLOW,
    FAULT_FLIP,
    FAULT_FILE_ERROR,
    FAULT_DROP,
    FAULT_DELAY,
    FAULT_CUT,       /* this and all below need mpiexec */
    FAULT_PARTITION, /* this and all below are not done by each process of a host */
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
    TRIGGER_FAULT,
    /* The series: mpiexec keeps their times, and picks a target for each firing. */
    TRIGGER_PERIOD,
    TRIGGER_MTBF,
    TRIGGER_TRACE,
};

/* When it may fire, under --on-failure restart. */
enum fault_attempts {
    FAULT_ANY_ATTEMPT, /* the first that gets to its trigger; all, for a series */
    FAULT_ONE_ATTEMPT,
    FAULT_EVERY_ATTEMPT,
};

/* Of a Weibull distribution. */
#define FAULT_MIN_SHAPE 0.1
#define FAULT_MAX_SHAPE 10.0

/* Bits. */
enum fault_messages { MESSAGES_CONTROL = 1, MESSAGES_APPLICATION = 2 };

enum { GENERATION_ANY = -2, GENERATION_EVERY_REPLACEMENT = -1 };

/* From `first` to before `end`. */
struct fault_range {
    uint32_t first, end;
};

struct fault_target {
    bool is_host;
    /* Ranks, or indices of hosts. Only a series has more than one: for the others it has been drawn.
     */
    struct fault_range range;
    char host_name[FAULT_NAME_BYTES]; /* in place of the range, unless it is empty */
    uint32_t spawn;                   /* as in struct lineage */
    int32_t generation;               /* the same, or one of GENERATION_ */
};

struct fault {
    enum fault_action action;
    struct fault_target target;

    enum fault_trigger trigger;
    int place;                            /* the call, the point or the earlier fault */
    char point[PROGRAM_POINT_NAME_BYTES]; /* of TRIGGER_PROGRAM_POINT */
    uint64_t occurrence;                  /* from 1 */
    int64_t time;                         /* after MPI_Init, or after the earlier fault */
    int64_t period; /* in passes of the place, or the (mean) time between firings; or 0 */
    double shape;   /* of the Weibull distribution; 1 is the exponential one */
    char trace[FAULT_PATH_BYTES];
    double speed;         /* by which the times of the trace are divided */
    uint64_t max_firings; /* of one that repeats */
    enum fault_attempts attempts;
    uint32_t restart_count; /* before FAULT_ONE_ATTEMPT */

    int64_t duration;         /* NEVER for good */
    int64_t amount;           /* of a slowing or a delay; the bit to flip, or -1 for a random one */
    int number;               /* a signal, a status or an errno value */
    struct fault_range peers; /* the far end of a cut, or one side of a partition */
    bool one_way;
    unsigned messages; /* those that it delays or separates */
    char text[FAULT_TEXT_BYTES];
};

struct fault_list {
    struct fault faults[FAULT_LIMIT];
    int count;
};

/* The payload of LINK_FIRED. */
struct fault_news {
    uint32_t index;
    uint16_t is_order;        /* the recipient is to fire it now; of the rest only `world` is valid */
    uint16_t is_last;         /* it will not be ordered again */
    struct process_id origin; /* where it has fired; world 0 if it has not */
    uint64_t host;            /* the origin's, as in struct member */
    uint64_t world;           /* whose ranks `peers` names */
};

/* A process that a fault may name. */
struct fault_candidate {
    struct lineage lineage;
    uint32_t host_index;
    const char *host_name;
};

bool fault_target_matches(const struct fault_target *target, const struct fault_candidate *candidate);
bool fault_needs_mpiexec(const struct fault *fault);
/* A number that depends on nothing but the arguments, so that every process draws the same. `purpose` keeps
 * the numbers of one fault apart. */
uint64_t fault_random(const char *seed, int index, const char *purpose, uint64_t count);

static inline bool fault_range_has(struct fault_range range, uint64_t number)
{
    return number >= range.first && number < range.end;
}

static inline bool fault_is_series(const struct fault *fault)
{
    return fault->trigger >= TRIGGER_PERIOD;
}

static inline bool fault_repeats(const struct fault *fault)
{
    return fault->period || fault_is_series(fault);
}

static inline bool fault_separates(const struct fault *fault)
{
    return fault->action == FAULT_DROP || fault->action == FAULT_CUT || fault->action == FAULT_PARTITION;
}

/* Whether it fires in every process of a host. */
static inline bool fault_spreads(const struct fault *fault)
{
    return fault->target.is_host && fault->action < FAULT_PARTITION;
}

/* Whether it may fire in a process although it had fired before that one was launched. */
static inline bool fault_outlasts_processes(const struct fault *fault)
{
    if (fault_is_series(fault))
        return false; /* it counts as fired only when it is over */
    return fault->attempts == FAULT_EVERY_ATTEMPT || fault->target.generation == GENERATION_EVERY_REPLACEMENT;
}
