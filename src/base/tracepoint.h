/* The places where the protocols can be observed and disturbed: events for the log, and named points for
 * fault injection. Each costs one load while no hook is set. Only fault injection's set-up sets the hooks,
 * before any other thread starts; any thread may then report. */
#pragma once

#include "base/compiler.h"
#include "base/process_id.h"

enum protocol_point {
    POINT_MID_RENDEZVOUS,   /* a large message is announced or matched, and its payload has not all moved */
    POINT_MID_COLLECTIVE,   /* between two rounds of a schedule */
    POINT_MID_CONSTRUCTOR,  /* a new communicator is settled and not yet returned */
    POINT_MID_REVOKE,       /* revoked here, and not yet announced */
    POINT_MID_AGREEMENT,    /* this rank has contributed and not decided */
    POINT_MID_DECISION,     /* this rank has decided, and has informed only some of those who wait for it */
    POINT_MID_SHRINK,       /* the survivors are agreed and their communicator is not yet returned */
    POINT_MID_QUIT,         /* the quit is announced and the handlers have not run */
    POINT_MID_FINALIZE,     /* this rank has entered the wait in MPI_Finalize */
    POINT_MID_SAVE,         /* this rank's part is in its own store, and has no second copy yet */
    POINT_MID_COMMIT,       /* every copy is sealed, and this rank has not written the commit record */
    POINT_MID_RESTORE,      /* every rank's store has its part, and no buffer is filled yet */
    POINT_MID_FOLDER_WRITE, /* this rank's file is begun and not complete */
    POINT_COUNT,
};

enum event_kind {
    EVENT_SUSPECT,           /* subject is suspected of silence */
    EVENT_CLEAR,             /* subject answered after all */
    EVENT_LEARN_FAILURE,     /* subject has failed, as reported by informant */
    EVENT_LEARN_TERMINATION, /* subject has quit or aborted with the status in value, as reported by informant
                              */
    EVENT_REVOKE,            /* this process revokes context */
    EVENT_LEARN_REVOKE,      /* context is revoked, as reported by informant */
    EVENT_AGREE_START,       /* value is the agreement's number on context */
    EVENT_AGREE_DECIDE,
    EVENT_SHRINK, /* context is the new communicator, value its size */
    EVENT_QUIT,   /* this process quits with the status in value */
    EVENT_ABORT,
    EVENT_INITIALIZED,
    EVENT_FINALIZED,
    EVENT_CALLED,           /* context is the function, value the number of calls; with --trace-calls */
    EVENT_PASSED,           /* the same for a protocol point */
    EVENT_WARNED,           /* value is the signal, or 0 for a fault */
    EVENT_CHECKPOINT_SAVED, /* value is its number */
    EVENT_CHECKPOINT_RESTORED,
    EVENT_SAVE_START,
    EVENT_RESTORE_START,
    EVENT_FLIP,       /* value is the bit that is inverted in a payload for subject */
    EVENT_FILE_ERROR, /* value is the errno value that is injected */
    /* These have the name of a program's point, and in value how often it has been passed. */
    EVENT_POINT,
    EVENT_POINTS_OMITTED, /* this pass and all later ones, of any point, are not logged */
    EVENT_REACHED,        /* the total; with --trace-calls */
};

struct event {
    enum event_kind kind;
    struct process_id subject;
    struct process_id informant; /* world 0: the launcher or the kernel. This process: its own finding */
    uint64_t context;
    int64_t value;
};

/* As users write them. NULL for an event that does not exist. */
const char *point_name(enum protocol_point point);
const char *event_name(enum event_kind kind);

/* A program names points of its own, with MPIX_Fault_point. A name must be able to stand in a fault. */
enum { PROGRAM_POINT_NAME_BYTES = 64 };
#define PROGRAM_POINT_RULE "a point's name has 1 to 63 bytes, and no blank, control character, ':' or ';'"
bool program_point_is_valid(const char *name);

extern void (*trace_point_hook)(enum protocol_point point);
extern void (*trace_event_hook)(const struct event *event);
extern void (*trace_wildcard_hook)(void);
extern int (*trace_file_access_hook)(void);

static inline void trace_point(enum protocol_point point)
{
    if (unlikely(trace_point_hook))
        trace_point_hook(point);
}

static inline void trace_event(struct event event)
{
    if (unlikely(trace_event_hook))
        trace_event_hook(&event);
}

/* A receive from MPI_ANY_SOURCE starts. */
static inline void trace_wildcard(void)
{
    if (unlikely(trace_wildcard_hook))
        trace_wildcard_hook();
}

/* A file is about to be used for the application. Returns the errno value with which that is to fail, or 0.
 */
static inline int trace_file_access(void)
{
    return unlikely(trace_file_access_hook) ? trace_file_access_hook() : 0;
}
