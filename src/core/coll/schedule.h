/* A schedule: the steps that one process takes in one collective. An algorithm issues its steps here and
 * knows nothing of the form. A blocking collective executes each step as it is issued; the other forms record
 * the steps, and schedule_request.c executes them later.
 *
 * After an error the schedule goes on, but sends the error in place of its data, so no member waits for
 * ever and none succeeds with wrong data. The caller owns the structure, which may be on its stack. Call with
 * the global lock held. */
#pragma once

#include "core/coll/participants.h"
#include "core/engine/transfer.h"

enum step_kind { STEP_SEND, STEP_RECEIVE, STEP_RECEIVE_COMBINE, STEP_COPY, STEP_COMBINE, STEP_WAIT };

struct schedule_step {
    enum step_kind kind;
    int peer; /* its number among the participants */
    struct buffer buffer;
    struct buffer from; /* of a copy; the address is also the left operand of a combination */
    const void *right;  /* the right operand */
};

enum { SCHEDULE_ARENA_BYTES = 512, SCRATCH_ALIGNMENT = 16 };

struct op;

struct schedule {
    struct comm *comm;
    struct coll_participants participants;
    const struct op *op;
    int tag;
    bool recording; /* it is not blocking */
    bool abandoned; /* a wait was hopeless. That error is not sent on: the others will find it too */
    int error;
    size_t missing_bytes;                /* the size of scratch memory that could not be allocated, or 0 */
    struct process *failed_peer;         /* whose transfer brought the error, or NULL */
    struct schedule_transfer *transfers; /* the transfers since the last wait */
    unsigned pending;                    /* how many of them are incomplete */
    void (*on_transfers_complete)(struct schedule *schedule); /* for schedule_request.c */
    struct schedule_step *steps;
    size_t step_count;
    struct schedule_scratch *scratch;
    size_t arena_used;
    _Alignas(SCRATCH_ALIGNMENT) char arena[SCHEDULE_ARENA_BYTES]; /* scratch memory for small collectives */
};

/* Transfers begin at once and end by the next wait. Copies and combinations are done at once. */
void schedule_send(struct schedule *schedule, int peer, struct buffer buffer);
void schedule_receive(struct schedule *schedule, int peer, struct buffer buffer);
void schedule_copy(struct schedule *schedule, struct buffer from, struct buffer to);
/* out = left op right; `out` may be `right`, and may be `left` if the operation is predefined. */
void schedule_combine(struct schedule *schedule, const void *left, const void *right, struct buffer out);
/* out = what arrives op `right`, with no copy in between. Only where schedule_can_combine_on_arrival. */
void schedule_receive_combine(struct schedule *schedule, int peer, const void *right, struct buffer out);
bool schedule_can_combine_on_arrival(const struct schedule *schedule, struct buffer buffer);
/* Whether the peer's messages come through shared memory. The fabric is faster with one piece than with many.
 */
bool schedule_shares_memory_with(const struct schedule *schedule, int peer);
void schedule_wait(struct schedule *schedule);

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

/* The rest is for schedule_request.c. */

struct schedule_transfer {
    struct transfer transfer;
    struct schedule *schedule;
    struct schedule_transfer *next;
    /* Of a step that combines on arrival. */
    const char *right;
    char *out;
    const struct datatype *datatype;
};

void schedule_execute(struct schedule *schedule, const struct schedule_step *step);
/* Adds the transfers that are under way, below one WAIT_ALL_OF. */
void schedule_describe(const struct schedule *schedule, struct wait_description *description);
/* Ends them with the schedule's error. */
void schedule_abandon_transfers(struct schedule *schedule);
/* Frees the transfers, which are complete. */
void schedule_free_transfers(struct schedule *schedule);
int schedule_explain(const struct schedule *schedule);
