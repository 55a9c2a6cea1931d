/* A schedule: the steps that one process takes in one collective. An algorithm issues its steps here and
 * knows nothing of the form. A blocking collective executes each step as it is issued; the other forms record
 * the steps, and schedule_request.c executes them later.
 *
 * After an error the schedule goes on, but sends the error in place of its data, so no member waits for
 * ever and none succeeds with wrong data. The caller owns the structure, which may be on its stack. Call with
 * the global lock held. */
#pragma once

#include "base/collective_thresholds.h"
#include "core/coll/participants.h"
#include "core/engine/slot_reader.h"
#include "core/engine/transfer.h"

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_RECEIVE_IN_FRAMES,
    STEP_RECEIVE_COMBINE,
    STEP_COPY,
    STEP_TRANSPOSE,
    STEP_COMBINE,
    STEP_WAIT,
    STEP_WAIT_FOR_RECEIVES,
    /* Those of slot_steps.h. */
    STEP_PUBLISH,
    STEP_TAKE,
    STEP_TAKE_COMBINE,
};

/* The members [first, end) of the team, or with no team those ranks themselves. */
struct slot_readers {
    const struct team *team;
    int first, end, skipped;
    bool has_parts; /* each member reads only its own part; see slot_part_start */
};

/* Where the bytes that a step wants begin in a publication, and how many that has in all. */
struct slot_part {
    MPI_Count offset, whole;
};

struct schedule_step {
    enum step_kind kind;
    int peer;   /* its number among the participants; of a slot, its writer's rank on the host */
    int number; /* of a publication */
    struct buffer buffer;
    struct buffer from; /* of a copy; the address is also the left operand of a combination */
    const void *right;  /* the right operand */
    union {             /* not set unless the kind uses it */
        struct slot_readers readers;
        struct slot_part part;
        struct {
            int rows, columns;
        } matrix;
    };
};

enum { SCHEDULE_ARENA_BYTES = 512, SCRATCH_ALIGNMENT = 16 };

struct op;

/* coll_begin sets every field. */
struct schedule {
    struct comm *comm;
    struct coll_participants participants;
    const struct op *op;
    const struct collective_thresholds *thresholds;
    uint64_t serial; /* among the collectives of the communicator; the tag is its low bits */
    int tag;
    /* For slot_steps.c. */
    int publications;             /* how many numbers one run takes */
    uint64_t earlier_starts;      /* of a persistent collective */
    const struct host_tree *tree; /* NULL if it takes none */
    bool only_yields;             /* on an oversubscribed host, it spins for no more publications */
    bool recording;               /* it is not blocking */
    bool abandoned; /* a wait was hopeless. That error is not sent on: the others will find it too */
    int error;
    size_t missing_bytes;                /* the size of scratch memory that could not be allocated, or 0 */
    struct process *failed_peer;         /* whose transfer brought the error, or NULL */
    struct schedule_transfer *transfers; /* the transfers since the last wait */
    unsigned pending;                    /* how many of them are incomplete */
    unsigned pending_receives;
    bool waits_for_sends; /* the latest wait is not one for the receives alone */
    void (*on_transfers_complete)(struct schedule *schedule); /* for schedule_request.c */
    struct schedule_step *steps;
    size_t step_count;
    struct schedule_scratch *scratch;
    size_t arena_used;
    _Alignas(SCRATCH_ALIGNMENT) char arena[SCHEDULE_ARENA_BYTES]; /* scratch memory for small collectives */
};

/* A copy of a buffer, made field by field, and its address. The compiler copies a whole structure, such as an
 * argument, with wide loads. If its fields have just been stored, those wait for every earlier store, even
 * for one whose cache line another core holds. So small collectives pass a buffer by value only to inline
 * functions, which pass it on like this. */
#define BUFFER_REFERENCE(name) (&(const struct buffer){(name).address, (name).count, (name).datatype})

/* For the functions below. */
void schedule_issue_send(struct schedule *schedule, int peer, const struct buffer *buffer);
void schedule_issue_receive(struct schedule *schedule, int peer, const struct buffer *buffer);
void schedule_issue_receive_combine(struct schedule *schedule, int peer, const void *right,
                                    const struct buffer *out);
void schedule_issue_copy(struct schedule *schedule, const struct buffer *from, const struct buffer *to);
void schedule_issue_combine(struct schedule *schedule, const void *left, const void *right,
                            const struct buffer *out);

/* Transfers begin at once and end by the next wait. Copies and combinations are done at once. */
static ALWAYS_INLINE void schedule_send(struct schedule *schedule, int peer, struct buffer buffer)
{
    schedule_issue_send(schedule, peer, BUFFER_REFERENCE(buffer));
}

static ALWAYS_INLINE void schedule_receive(struct schedule *schedule, int peer, struct buffer buffer)
{
    schedule_issue_receive(schedule, peer, BUFFER_REFERENCE(buffer));
}

static ALWAYS_INLINE void schedule_copy(struct schedule *schedule, struct buffer from, struct buffer to)
{
    if (from.address != to.address || from.datatype != to.datatype)
        schedule_issue_copy(schedule, BUFFER_REFERENCE(from), BUFFER_REFERENCE(to));
}

/* A receive that is never a direct copy. */
void schedule_receive_in_frames(struct schedule *schedule, int peer, struct buffer buffer);

/* `from` is bytes, in rows of equal elements. They go to `to` column by column. */
void schedule_transpose(struct schedule *schedule, struct buffer from, struct buffer to, int rows,
                        int columns);

/* out = left op right; `out` may be `right`, and may be `left` if the operation is predefined. */
static ALWAYS_INLINE void schedule_combine(struct schedule *schedule, const void *left, const void *right,
                                           struct buffer out)
{
    schedule_issue_combine(schedule, left, right, BUFFER_REFERENCE(out));
}

/* out = what arrives op `right`, with no copy in between. Only where schedule_can_combine_on_arrival. */
static ALWAYS_INLINE void schedule_receive_combine(struct schedule *schedule, int peer, const void *right,
                                                   struct buffer out)
{
    schedule_issue_receive_combine(schedule, peer, right, BUFFER_REFERENCE(out));
}

bool schedule_can_combine_on_arrival(const struct schedule *schedule, struct buffer buffer);
/* Whether the peer's messages come through shared memory. The fabric is faster with one piece than with many.
 */
bool schedule_shares_memory_with(const struct schedule *schedule, int peer);
void schedule_wait(struct schedule *schedule);
/* Leaves the sends under way, for a member whose peers may not post their receives until later. */
void schedule_wait_for_receives(struct schedule *schedule);

/* Only the first error counts. `failed_peer` may be NULL. */
void schedule_fail(struct schedule *schedule, int error, struct process *failed_peer);

static inline MPI_Count buffer_bytes(struct buffer buffer)
{
    // NOLINTNEXTLINE(*NullDereference): the handles of blocks are checked before
    return buffer.count * buffer.datatype->size;
}

static inline struct buffer buffer_of_bytes(const void *address, MPI_Count bytes)
{
    return (struct buffer){(void *)address, bytes, datatype_predefined(MPI_BYTE)};
}

/* The same count and datatype at another address. */
static inline struct buffer buffer_at(struct buffer model, const void *address)
{
    model.address = (void *)address;
    return model;
}

/* The elements [first, end). */
static inline struct buffer buffer_slice(struct buffer buffer, MPI_Count first, MPI_Count end)
{
    uintptr_t address = (uintptr_t)buffer.address + (uintptr_t)(first * buffer.datatype->extent);
    return (struct buffer){(void *)address, end - first, buffer.datatype};
}

/* The rest is for schedule_request.c and slot_steps.c. */

/* Where the bytes of a receive go, if they are not simply copied. */
struct step_destination {
    struct buffer buffer;
    MPI_Count offset; /* in the message, of the first byte that is wanted */
    const void *right;
    bool combines; /* buffer = those bytes op `right` */
};

struct schedule_transfer {
    struct transfer transfer;
    struct schedule *schedule;
    struct schedule_transfer *next;
    bool is_receive;
    struct slot_watch watch;
    struct step_destination destination;
};

/* Adds a step, whose other fields the caller sets. `buffer` may be NULL. */
struct schedule_step *schedule_record(struct schedule *schedule, enum step_kind kind, int peer,
                                      const struct buffer *buffer);
/* Starts a send, or sends the schedule's error in its place. */
void schedule_send_now(struct schedule *schedule, const struct envelope *envelope,
                       const struct buffer *buffer);
/* The caller starts the transfer. */
struct schedule_transfer *schedule_add_receive(struct schedule *schedule);
/* Uses what the destination wants of the bytes [offset, offset + length) of a message. */
void schedule_store(const struct schedule *schedule, const struct step_destination *to, MPI_Count offset,
                    const void *bytes, size_t length);
/* The same, as the sink of a transfer. */
transfer_sink schedule_store_arrival;

static inline bool schedule_wait_is_over(const struct schedule *schedule)
{
    return (schedule->waits_for_sends ? schedule->pending : schedule->pending_receives) == 0;
}

void schedule_execute(struct schedule *schedule, const struct schedule_step *step);
/* Adds the transfers that are under way, below one WAIT_ALL_OF. */
void schedule_describe(const struct schedule *schedule, struct wait_description *description);
/* Ends them with the schedule's error. */
void schedule_abandon_transfers(struct schedule *schedule);
/* Frees the transfers, which are complete. */
void schedule_free_transfers(struct schedule *schedule);
void schedule_free_steps(struct schedule *schedule);
int schedule_explain(const struct schedule *schedule);
