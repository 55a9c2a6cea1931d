/* The processes that this one talks to: who they are, how to reach them, and whether they have terminated. A
 * record lives while it is referenced or has a channel. A rank of this world needs none until then, since a
 * directory has its address and a tombstone its termination. Call with the global lock held. */
#pragma once

#include "base/address_table.h"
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
    bool is_kept;   /* by process_keep */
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
/* The same, but borrows a record that lasts as long as the engine. */
struct process *process_keep(struct engine *engine, struct process_id id);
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

/* Has the addresses of the ranks of the engine's own world. */
struct process_directory {
    void (*describe)(struct process *process); /* makes a record reachable */
    struct rank_span (*read_contact)(uint32_t rank, size_t offset, size_t bytes, void *field);
};
/* The caller keeps it in place. */
void process_table_set_directory(struct engine *engine, const struct process_directory *directory);

/* What is known of a process that need not have a record. None of these makes one. */

/* As the fields `termination` and `termination_order` of its record. */
struct process_end {
    enum termination_cause cause;
    uint64_t order;
};
struct process_end process_end_of(const struct engine *engine, struct process_id id);
/* How many ranks of its world are live in a row, from this one on, upwards or downwards. UINT64_MAX for all.
 */
uint64_t process_count_live(const struct engine *engine, struct process_id id, bool upwards);
/* Reads a field of its contact, or zeros if it has none. Returns ranks around it that have the same. */
struct rank_span process_read_contact(struct engine *engine, struct process_id id, size_t offset,
                                      size_t bytes, void *field);

/* The error class of an operation that needs this terminated process. */
int process_error(const struct process *process);
/* The same, explained. */
int process_explain(const struct process *process);
/* "rank 3", or "rank 3 of another world". The text lasts for the next three calls. */
const char *process_name(const struct process *process);

/* Notified of each process whose state has changed, after the transfers that needed it have failed. */
struct process_watcher {
    void (*ended)(struct process_watcher *watcher, struct process *process);
    /* Optional. Every other process now counts as left; `ended` has come only for those with a record. */
    void (*all_ended)(struct process_watcher *watcher);
    struct process_watcher *prev, *next;
};
void process_watch(struct engine *engine, struct process_watcher *watcher);
void process_unwatch(struct engine *engine, struct process_watcher *watcher);

/* The rest is for the engine. */

void process_mark_terminated(struct process *process, enum termination_cause cause);
void process_notify_watchers(struct process *process);
/* Those that have no record count as left from here on. Mark the others, and then notify the watchers. */
void process_table_begin_fence(struct engine *engine);
void process_table_notify_fence(struct engine *engine);
/* MPIX_ERR_PROC_FAILED if any process has failed, else MPI_ERR_PROC_ABORTED if any has left, else 0. */
int process_table_loss_error(struct engine *engine);
/* Frees every record, referenced or not. */
void process_table_clear(struct engine *engine);
