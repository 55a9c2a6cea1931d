/* A window of one-sided communication, and the calls that query it. Errors are explained. Call with the
 * global lock held.
 *
 * Memory that the library allocates for the ranks of one host is one anonymous segment (shared_segment.h),
 * and is accessed with loads and stores. Any other access is a packet (packet.h), which the origin sends
 * (packet_origin.h) and the target serves (packet_target.h). */
#pragma once

#include "base/clock.h"
#include "core/comm/comm.h"
#include "core/progress/progress.h"
#include "core/rma/attached_memory.h"

/* What this process keeps of one member of the window. */
struct window_member {
    MPI_Aint size, unit;
    char *base;      /* in this process, if the window has a segment or the member is this process */
    int freed_error; /* not 0: it has freed the window after a failure, and serves nothing more */

    /* This process is the origin, and the member the target. */
    int lock;         /* the type that is held, or 0 */
    bool is_nocheck;  /* that lock was taken with MPI_MODE_NOCHECK, so only this process knows of it */
    bool is_started;  /* it is in the group of MPI_Win_start */
    bool needs_flush; /* packets have changed its memory, and no later reply has been asked for */
    bool is_watched;  /* it has been sent PACKET_WATCH */
    unsigned pending_replies;    /* to flushes, locks, unlocks and fetching operations */
    unsigned posts;              /* its calls of MPI_Win_post that no MPI_Win_start has matched yet */
    int deferred_error;          /* from a reply, for the call that waits for the replies */
    int lost_holder;             /* if deferred_error is that of a lock: who never released it. Else -1 */
    size_t in_flight;            /* bytes with no receipt yet */
    size_t unrequested_receipts; /* those of them for which none has been requested */
    struct fetch_request *fetches;
    int32_t *lock_holders; /* the ranks that keep this process from the lock, as last reported; or NULL */
    int lock_holder_count;

    /* This process is the target, and the member the origin. */
    int granted_lock, requested_lock; /* types, or 0 */
    bool is_exposed;                  /* it is in the group of MPI_Win_post */
    bool is_watching;                 /* it has sent PACKET_WATCH */
    bool is_awaited_reader;           /* it counts in the lock's awaited_readers */
    unsigned completions;             /* its calls of MPI_Win_complete that no MPI_Win_wait has matched yet */
    int error;                        /* of its operations, for its next flush */
    struct window_member *prev, *next; /* in the queue for the lock */
};

/* Both implementations of locks follow this policy. While an exclusive request waits, new shared ones are
 * held back, or it could starve. But a holder may be waiting for one of those, so after this time they are
 * admitted again, until all who hold the lock at that moment have released it. The time then doubles. */
#define LOCK_FIRST_HOLD_BACK (10 * MILLISECOND)

/* The lock on this process's part of a window that has no segment. */
struct packet_lock {
    struct window_member *writer, *queue;
    int readers;
    struct window_member *lost_holder; /* one that will never release it, or NULL */
    int64_t hold_back;                 /* 0 unless readers keep an exclusive request waiting */
    int awaited_readers;               /* while there are any, shared requests are admitted */
    struct timer timer;                /* ends the holding back */
    struct timer report_timer;         /* tells those in the queue who holds the lock */
};

enum { WINDOW_PREDEFINED_ATTRIBUTES = 5 };

struct window {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm;
    uint64_t id;
    int flavor;
    struct window_member *members;
    void *allocation;
    void *segment;
    size_t segment_bytes;
    struct attached_memory attachments;
    struct packet_lock lock;
    struct fetch_request *requests; /* those that the user has yet to wait for */
    uint64_t fetch_count;
    size_t in_flight, unrequested_receipts; /* the sums over the members */

    bool is_fenced;           /* the last MPI_Win_fence allows operations */
    bool has_fence_operation; /* one has followed it, which makes it an epoch */
    bool has_stored;          /* directly into a member's memory, since the last flush */
    bool is_started;          /* between MPI_Win_start and MPI_Win_complete */
    bool is_posted;           /* between MPI_Win_post and MPI_Win_wait */
    bool has_locked_all;
    bool has_freed_member; /* some member has a freed_error */
    bool holds_progress_thread;
    int lock_count;       /* how many members this process has locked */
    unsigned flush_count; /* on a segment, only every so many flushes poll */

    struct info *hints;
    struct attributes attributes;
    struct attribute_value predefined[WINDOW_PREDEFINED_ATTRIBUTES];
    UT_hash_handle hh;
};

/* By id. */
extern struct window *window_table;

static inline struct process *window_process(const struct window *window, int rank)
{
    return group_process(window->comm->group, rank);
}

static inline struct comm *window_comm(struct window *window)
{
    return window->comm;
}

int window_query(struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *address);
int window_attach(struct window *window, void *base, MPI_Aint size);
int window_detach(struct window *window, const void *base);
/* NULL stands for MPI_WIN_NULL. */
int window_get_name(struct window *window, char *name, int *length);
int window_set_info(struct window *window, struct info *info);
int window_get_info(struct window *window, struct info **info);

/* For a new window. */
void window_set_attributes_and_hints(struct window *window, struct info *info);

/* Lets windows have attributes. */
void window_register_attributes(void);
