/* A window of one-sided communication, and the calls that query it. Errors are explained. Call with the
 * global lock held.
 *
 * Memory that the library allocates for the ranks of one host is one anonymous segment (shared_segment.h),
 * and is accessed with loads and stores. Any other access is a packet (packet.h), which the origin sends
 * (packet_origin.h) and the target serves (packet_target.h). Nothing here grows with the members on other
 * hosts, beyond those that this process has used the window with (member.h). */
#pragma once

#include "base/clock.h"
#include "core/comm/comm.h"
#include "core/progress/progress.h"
#include "core/rma/attached_memory.h"
#include "core/rma/member.h"

/* The memory that one member exposes. */
struct window_part {
    MPI_Aint size, unit;
    char *base; /* in this process, if the window has a segment or the member is this process */
};

/* Both implementations of locks follow this policy. While an exclusive request waits, new shared ones are
 * held back, or it could starve. But a holder may be waiting for one of those, so after this time they are
 * admitted again, until all who hold the lock at that moment have released it. The time then doubles. */
#define LOCK_FIRST_HOLD_BACK (10 * MILLISECOND)

/* A waiter needs to know who holds a lock to describe its wait. One who knows reports that after this time,
 * so that a short wait costs no packet. */
#define LOCK_HOLDER_REPORT_DELAY (50 * MILLISECOND)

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

enum { WINDOW_PREDEFINED_ATTRIBUTES = 5, SEGMENT_FLUSHES_PER_POLL = 64 };

struct window {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm;
    uint64_t id;
    int flavor;
    struct window_part own;
    /* Each member's part. NULL in a window without a segment whose parts are all alike, or are too many. */
    struct window_part *parts;
    struct window_part common;    /* then this stands for each, if they are alike */
    bool only_target_knows_range; /* they are not, or the window is dynamic */
    int first_with_memory;        /* the lowest rank whose part is not empty, or 0 */
    struct member_table members;
    struct context *context; /* of the messages of long operations */
    void *allocation;
    void *segment;
    size_t segment_bytes;
    struct attached_memory attachments;
    struct packet_lock lock;
    struct permits permits;
    struct pending_operation *requests; /* those that the user has yet to wait for */
    uint64_t fetch_count;
    size_t in_flight, unrequested_receipts; /* the sums over the members */

    bool is_fenced;           /* the last MPI_Win_fence allows operations */
    bool has_fence_operation; /* one has followed it, which makes it an epoch */
    bool has_stored;          /* directly into a member's memory, since the last flush */
    bool is_started;          /* between MPI_Win_start and MPI_Win_complete */
    bool is_posted;           /* between MPI_Win_post and MPI_Win_wait */
    bool has_locked_all;
    bool is_all_nocheck;   /* MPI_Win_lock_all was called with MPI_MODE_NOCHECK */
    bool has_freed_member; /* some member has a freed_error */
    bool has_terminated_member;
    bool holds_progress_thread;
    int lock_count;       /* of calls of MPI_Win_lock and MPI_Win_lock_all that are not undone */
    int arrived_fences;   /* direct ones that all others have called, and this process has not ended */
    unsigned flush_count; /* on a segment, only every so many flushes poll */

    struct info *hints;
    struct attributes attributes;
    struct attribute_value predefined[WINDOW_PREDEFINED_ATTRIBUTES];
    UT_hash_handle hh;
};

/* By id. */
extern struct window *window_table;
/* The one that was last looked up there, or NULL. */
extern struct window *window_last_found;

/* Makes the record if there is none. */
static inline struct window_member *window_member(struct window *window, int rank)
{
    struct window_member *member = window->members.recent[(unsigned)rank % RECENT_MEMBERS];
    return likely(member && member->rank == rank) ? member : member_find_or_create(window, rank);
}

/* With only_target_knows_range, that of another member says nothing. */
static inline const struct window_part *window_part(const struct window *window, int rank)
{
    if (likely(window->parts))
        return &window->parts[rank];
    return rank == window->comm->rank ? &window->own : &window->common;
}

/* Orders this process's loads and stores before a flush with those after it. */
static inline void window_order_accesses(struct window *window)
{
    if (window->has_stored) {
        atomic_thread_fence(memory_order_seq_cst);
        window->has_stored = false;
    }
    atomic_thread_fence(memory_order_acquire);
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
