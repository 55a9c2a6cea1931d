/* What a process keeps of the other members of a window. A member has a record only once one of the two has
 * used the window with the other, and then until the window is freed. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/rma/permit_state.h"

#include <stdbool.h>
#include <stdint.h>
#include <uthash.h>

struct window;

enum epoch_signal { SIGNAL_POST, SIGNAL_COMPLETE, EPOCH_SIGNALS };

struct window_member {
    int rank;
    int freed_error; /* not 0: it has freed the window after a failure, and serves nothing more */
    struct window *window;
    struct process *process;
    uint8_t arrived_signals[EPOCH_SIGNALS], matched_signals[EPOCH_SIGNALS]; /* see epoch_signal.h */
    struct member_permits permits;

    /* This process is the origin, and the member the target. */
    int lock;              /* the type that is held, or 0 */
    bool is_nocheck;       /* that lock was taken with MPI_MODE_NOCHECK, so only this process knows of it */
    bool is_started;       /* it is in the group of MPI_Win_start */
    bool needs_flush;      /* packets have changed its memory, and no later reply has been asked for */
    bool is_watched;       /* it has been sent PACKET_WATCH */
    bool has_lone_message; /* the one operation since the last flush is a long put or accumulation */
    bool flushes_early;    /* the last such was flushed next, so the next one takes its flush along */
    bool has_early_flush;  /* which is not answered, and which nobody waits for yet */
    unsigned pending_replies;    /* to flushes, locks and unlocks, and the pending operations */
    int deferred_error;          /* from a reply, for the call that waits for the replies */
    int lost_holder;             /* who never released its lock, once it has said so. Else -1 */
    size_t in_flight;            /* bytes with no receipt yet */
    size_t unrequested_receipts; /* those of them for which none has been requested */
    struct pending_operation *pending;
    int32_t *lock_holders; /* the ranks that keep this process from the lock, as last reported; or NULL */
    int lock_holder_count;

    /* This process is the target, and the member the origin. */
    int granted_lock, requested_lock; /* types, or 0 */
    bool is_exposed;                  /* it is in the group of MPI_Win_post */
    bool has_fenced;                  /* its PACKET_FENCE is served, and that of another member is not yet */
    bool is_watching;                 /* it has sent PACKET_WATCH */
    bool is_awaited_reader;           /* it counts in the lock's awaited_readers */
    bool is_resuming;                 /* its held packets are looked at in the next poll */
    bool has_broken_off; /* one of its operations is half done for good, so no later packet is served */
    int error;           /* of its operations, for its next flush */
    struct served_message *messages;   /* of its operations, while they are under way */
    struct held_packet *held;          /* oldest first */
    struct window_member *prev, *next; /* in the queue for the lock */
    struct window_member *next_resuming;

    UT_hash_handle hh;
};

enum { RECENT_MEMBERS = 32 };

/* Start it zeroed. */
struct member_table {
    struct window_member *all; /* by rank; hh.next goes from the oldest to the newest */
    struct window_member *recent[RECENT_MEMBERS];
};

/* The body may wait, and records that are made meanwhile are visited too. */
#define MEMBERS_FOREACH(table, member) \
    for (struct window_member *member = (table)->all; member; member = member->hh.next)

/* NULL if the rank has no record. */
struct window_member *member_find(const struct member_table *table, int rank);
/* The part of window_member (window.h) that is not inline. */
struct window_member *member_find_or_create(struct window *window, int rank);
void member_table_clear(struct member_table *table);
