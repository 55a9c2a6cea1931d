/* A window, as the files of this folder see it.
 *
 * Memory that the library allocates for the ranks of one host is one anonymous segment, and is accessed with
 * loads and stores (segment.c). Any other access is a notice, which the target serves (messages.c). */
#pragma once

#include "core/rma/rma.h"

/* This process's dealings with one member. */
struct member_state {
    MPI_Aint size, unit;
    char *base; /* in this process, if the window has a segment or the member is this process */
    /* As an origin. */
    int lock; /* the type that is held, or 0 */
    bool is_unchecked, is_started, has_unconfirmed;
    unsigned awaited, posts;
    int deferred_error;
    /* As a target. */
    int granted, wanted;
    uint64_t ticket;
    bool is_exposed;
    unsigned completions;
    int error; /* of its operations, for its next flush */
};

struct attachment {
    uintptr_t base, end;
    struct attachment *next;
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
    struct segment *segment;
    size_t segment_bytes;
    struct attachment *attachments;
    struct fetch *fetches;
    uint64_t tickets;

    bool is_fenced, has_used_fence, has_stored /* into reachable memory, since the last flush */, is_started,
        is_posted, has_locked_all;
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

/* An explained error if the window is revoked or the member has ended. */
static inline int window_check_member(const struct window *window, int rank)
{
    if (unlikely(window->comm->messages->error))
        return comm_check_usable(window->comm);
    return likely(window_process(window, rank)->state == PROCESS_LIVE)
               ? MPI_SUCCESS
               : process_explain(window_process(window, rank));
}

/* segment.c. Collective; sets the bases. */
int segment_create(struct window *window, bool contiguous);
void segment_destroy(struct window *window);
/* `type` 0 is the lock that makes an accumulation atomic. */
int segment_lock(struct window *window, int rank, int type);
void segment_unlock(struct window *window, int rank, int type);

/* One access to memory of this process, on the bytes [offset, offset + length) of the target's packed form.
 */
enum deed_kind { DEED_PUT, DEED_GET, DEED_ACCUMULATE, DEED_SWAP };
struct deed {
    enum deed_kind kind;
    const struct op *op;
    struct buffer target;
    MPI_Count offset;
    size_t length;
    const void *operand; /* packed. For a swap the expected value follows */
    void *former;        /* packed; NULL if it is not wanted */
};
void deed_do(const struct deed *deed);

/* messages.c */
enum signal_kind { SIGNAL_FLUSH = DEED_SWAP + 1, SIGNAL_LOCK, SIGNAL_UNLOCK, SIGNAL_POST, SIGNAL_COMPLETE };
void messages_signal(struct window *window, int rank, enum signal_kind kind, int value);
/* The address of the deed's target is an offset into the member's part. `result` may have no datatype. */
int messages_request(struct window *window, int rank, struct deed deed, struct buffer origin,
                     struct buffer result, struct request **request);
/* Waits for the answers to all that was asked of the member. */
int messages_await(struct window *window, int rank);
