/* A window, as the files of this folder see it. Call with the global lock held.
 *
 * Memory that the library allocates for the ranks of one host is one anonymous segment (segment.h), and is
 * accessed with loads and stores. Any other access is a packet (packet.h), which the origin sends (origin.h)
 * and the target serves (target.h). */
#pragma once

#include "base/clock.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/rma/attachments.h"
#include "core/rma/rma.h"

/* This process's dealings with one member. */
struct member_state {
    MPI_Aint size, unit;
    char *base;      /* in this process, if the window has a segment or the member is this process */
    int freed_error; /* not 0: it has freed the window after a failure, and serves nothing more */

    /* As an origin. */
    int lock; /* the type that is held, or 0 */
    bool is_unchecked, is_started, has_unconfirmed, is_watched;
    unsigned awaited, posts;
    int deferred_error;
    int lost_holder;           /* if deferred_error is that of a lock: who never released it. Else -1 */
    size_t in_flight, unasked; /* bytes with no receipt yet, and those of them for which none was asked */
    struct fetch *fetches;

    /* As a target. */
    int granted, wanted; /* types of lock */
    bool is_exposed, is_watching, is_awaited_reader;
    unsigned completions;
    int error;                        /* of its operations, for its next flush */
    struct member_state *prev, *next; /* in the queue for the lock */
};

/* Both implementations of locks follow this policy. While an exclusive request waits, new shared ones are
 * held back, or it could starve. But a holder may be waiting for one of those, so after this time they are
 * admitted again, until all who hold the lock at that moment have released it. The time then doubles. */
#define LOCK_FIRST_HOLD_BACK (10 * MILLISECOND)

/* The lock on this process's part of a window that has no segment. */
struct target_lock {
    struct member_state *writer, *queue;
    int readers;
    struct member_state *lost_holder; /* one that will never release it, or NULL */
    int64_t hold_back;                /* 0 unless readers keep an exclusive request waiting */
    int awaited_readers;              /* while there are any, shared requests are admitted */
    struct timer timer;
};

struct window {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm;
    uint64_t id;
    int flavor;
    struct member_state *members;
    void *allocation;
    void *segment;
    size_t segment_bytes;
    struct attachments attachments;
    struct target_lock lock;
    struct fetch *requests; /* those that the user has yet to wait for */
    uint64_t fetch_count;
    size_t in_flight, unasked; /* the sums over the members */

    bool is_fenced, has_used_fence, has_stored /* into reachable memory, since the last flush */, is_started,
        is_posted, has_locked_all, has_freed_member, holds_progress_thread;
    int lock_count;

    struct info *hints;
    struct attributes attributes;
    struct attribute_value predefined[5];
    UT_hash_handle hh;
};

/* By id. */
extern struct window *window_table;

static inline struct process *window_process(const struct window *window, int rank)
{
    return window->comm->group->members[rank];
}

/* loss.c. An explained error if the window is revoked, or the member has ended or has freed the window. */
int window_examine_member(const struct window *window, int rank);
static inline int window_check_member(const struct window *window, int rank)
{
    bool is_all_well =
        !window->comm->messages->error && !library_engine->ended_count && !window->has_freed_member;
    return likely(is_all_well) ? MPI_SUCCESS : window_examine_member(window, rank);
}

/* The error class for a member that has ended, or that has given the window up because another has. */
int window_loss_error(const struct window *window, int rank);
int window_explain_lost_lock(int error, int rank, int holder);

/* Sets the predefined attributes and the hints of a new window. */
void window_describe(struct window *window, struct info *info);

/* Lets windows have attributes. */
void window_register_attributes(void);
