/* The processes that this one knows of: who they are, how to reach them, and whether they have ended. A
 * record lives while it is referenced (by groups, above all) or has a channel. Call with the global lock
 * held. */
#pragma once

#include "ft/protocol/member.h"
#include "transport/channel.h"

#include <uthash.h>

enum process_state {
    PROCESS_LIVE,
    PROCESS_FAILED,    /* operations that need it give MPIX_ERR_PROC_FAILED */
    PROCESS_LEFT,      /* it quit or was aborted: MPI_ERR_PROC_ABORTED */
    PROCESS_FINALIZED, /* it has returned from MPI_Finalize */
};

struct process {
    struct contact contact;
    struct member member; /* for the control plane; kept only by lifecycle and dynamic */
    uint64_t job;
    bool reachable; /* the contact is filled in beyond its id */
    /* Leaves PROCESS_LIVE only after what the process had sent is drained. */
    enum process_state state;
    uint64_t ended_order; /* 1 for the first process whose end was seen here, and so on */
    int references;
    struct peer *peer; /* the engine's own state; NULL until the two talk */
    UT_hash_handle hh;
};

extern struct process *process_self;
/* How many processes have left PROCESS_LIVE. While it is 0, nobody need look for ended members. */
extern uint64_t process_ended_count;

/* Returns a new reference, making the record if there is none. */
struct process *process_get(struct process_id id);
/* Borrows; NULL if there is no record. */
struct process *process_find(struct process_id id);
void process_set_contact(struct process *process, const struct contact *contact);

static inline struct process *process_retain(struct process *process)
{
    process->references++;
    return process;
}
void process_release(struct process *process);

/* The error class of an operation that needs this ended process. */
int process_error(const struct process *process);
/* The same, explained. */
int process_explain(const struct process *process);
/* "rank 3", or "rank 3 of another world". The text lasts for the next three calls. */
const char *process_name(const struct process *process);

/* Told of each process whose state has changed, after the transfers that needed it have failed. */
struct process_watcher {
    void (*ended)(struct process_watcher *watcher, struct process *process);
    struct process_watcher *prev, *next;
};
void process_watch(struct process_watcher *watcher);
void process_unwatch(struct process_watcher *watcher);
