/* The processes that this one knows of: who they are, how to reach them, and whether they have terminated. A
 * record lives while it is referenced (by groups, above all) or has a channel. Call with the global lock
 * held. */
#pragma once

#include "base/termination.h"
#include "ft/protocol/member.h"
#include "transport/channel.h"

#include <uthash.h>

struct engine;

struct process {
    struct engine *engine;
    struct contact contact;
    struct member member; /* for the control plane; kept only by core/init and core/dynamic */
    uint64_t job;
    bool reachable; /* the contact is filled in beyond its id */
    /* Leaves TERMINATION_NONE only after what the process had sent is drained. */
    enum termination_cause termination;
    uint64_t termination_order; /* 1 for the first process whose termination was seen here, and so on */
    int references;
    struct peer *peer; /* the engine's own state; NULL until the two exchange frames */
    UT_hash_handle hh;
};

static inline bool process_is_live(const struct process *process)
{
    return process->termination == TERMINATION_NONE;
}

static inline enum process_state process_state(const struct process *process)
{
    return termination_state(process->termination);
}

/* Returns a new reference, making the record if there is none. */
struct process *process_get(struct engine *engine, struct process_id id);
/* Borrows; NULL if there is no record. */
struct process *process_find(struct engine *engine, struct process_id id);
/* The others follow through hh.next. */
struct process *process_table_first(const struct engine *engine);
void process_set_contact(struct process *process, const struct contact *contact);

static inline struct process *process_retain(struct process *process)
{
    process->references++;
    return process;
}
void process_release(struct process *process);

/* The error class of an operation that needs this terminated process. */
int process_error(const struct process *process);
/* The same, explained. */
int process_explain(const struct process *process);
/* "rank 3", or "rank 3 of another world". The text lasts for the next three calls. */
const char *process_name(const struct process *process);

/* Notified of each process whose state has changed, after the transfers that needed it have failed. */
struct process_watcher {
    void (*ended)(struct process_watcher *watcher, struct process *process);
    struct process_watcher *prev, *next;
};
void process_watch(struct engine *engine, struct process_watcher *watcher);
void process_unwatch(struct engine *engine, struct process_watcher *watcher);

/* The rest is for the engine. */

void process_mark_terminated(struct process *process, enum termination_cause cause);
void process_notify_watchers(struct process *process);
/* MPIX_ERR_PROC_FAILED if any process has failed, else MPI_ERR_PROC_ABORTED if any has left, else 0. */
int process_table_loss_error(struct engine *engine);
/* Frees every record, referenced or not. */
void process_table_clear(struct engine *engine);
