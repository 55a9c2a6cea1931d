/* A schedule: the steps that one process takes in one collective. An algorithm issues its steps here and
 * knows nothing of the form. A blocking collective takes each step as it is issued; the other forms record
 * the steps, and schedule_request.c takes them later.
 *
 * After an error the schedule goes on, but sends the error in place of its data, so no member waits for
 * ever and none succeeds with wrong data. The caller owns the structure, which may be on its stack. Call with
 * the global lock held. */
#pragma once

#include "core/coll/coll.h"
#include "core/engine/transfer.h"

enum step_kind { STEP_SEND, STEP_RECEIVE, STEP_RECEIVE_COMBINE, STEP_COPY, STEP_COMBINE, STEP_WAIT };

struct step {
    enum step_kind kind;
    int place; /* of the peer */
    struct buffer buffer;
    struct buffer from; /* of a copy; the address is also the left operand of a combination */
    const void *right;
};

/* The processes of a span by place: those of one group, then perhaps those of another. */
struct places {
    struct process *const *first, *const *second;
    int first_size, size, self;
};

enum { SCHEDULE_ARENA_BYTES = 512 };

struct schedule {
    struct comm *comm;
    struct places places;
    const struct op *op;
    int tag;
    bool recording;
    bool halted; /* the error is a hopeless wait, which the others are left to find for themselves */
    int error;
    size_t lacking;                 /* the size of scratch memory that could not be allocated, or 0 */
    struct process *culprit;        /* whose transfer brought the error, or NULL */
    struct schedule_transfer *hops; /* the transfers since the last wait */
    unsigned pending;
    void (*hops_complete)(struct schedule *schedule); /* for schedule_request.c */
    struct step *steps;
    size_t step_count;
    struct scratch *scratch;
    size_t arena_used;
    _Alignas(16) char arena[SCHEDULE_ARENA_BYTES];
};

/* `room` serves a blocking collective. Returns the schedule to use. */
struct schedule *schedule_begin(struct schedule *room, struct comm *comm, enum coll_scope span,
                                const struct coll_form *form);
/* Waits for the end, or makes the request. Returns an explained error. */
int schedule_end(struct schedule *schedule, const struct coll_form *form);

/* Transfers begin at once and end by the next wait. Copies and combinations are done at once. */
void schedule_send(struct schedule *schedule, int place, struct buffer buffer);
void schedule_receive(struct schedule *schedule, int place, struct buffer buffer);
void schedule_copy(struct schedule *schedule, struct buffer from, struct buffer to);
/* out = left op right; `out` may be `right`, and may be `left` if the operation is predefined. */
void schedule_combine(struct schedule *schedule, const void *left, const void *right, struct buffer out);
/* out = what arrives op `right`, with no copy in between. Only where schedule_can_combine_on_arrival. */
void schedule_receive_combine(struct schedule *schedule, int place, const void *right, struct buffer out);
bool schedule_can_combine_on_arrival(const struct schedule *schedule, struct buffer buffer);
/* Whether the peer's messages come through shared memory. The fabric is faster with one piece than with many.
 */
bool schedule_is_near(const struct schedule *schedule, int place);
void schedule_wait(struct schedule *schedule);

/* Memory that lasts as long as the schedule. Its lack becomes the schedule's error, at every start. */
struct buffer schedule_bytes(struct schedule *schedule, MPI_Count bytes);
/* The same, laid out like `model`. */
struct buffer schedule_buffer_like(struct schedule *schedule, struct buffer model);

static inline MPI_Count buffer_bytes(struct buffer buffer)
{
    // NOLINTNEXTLINE(*NullDereference): the handles of blocks are checked before
    return buffer.count * buffer.datatype->size;
}

static inline struct buffer buffer_of_bytes(const void *address, MPI_Count bytes)
{
    return (struct buffer){(void *)address, bytes, datatype_predefined(MPI_BYTE)};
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
    const char *right;
    char *out;
    const struct datatype *datatype;
};

void schedule_take(struct schedule *schedule, const struct step *step);
/* Adds the transfers that are under way, below one WAIT_ALL_OF. */
void schedule_describe(const struct schedule *schedule, struct wait_description *description);
/* Ends them with the schedule's error. */
void schedule_abandon_transfers(struct schedule *schedule);
/* Frees the hops, which are complete. */
void schedule_clear_hops(struct schedule *schedule);
void schedule_free_scratch(struct schedule *schedule);
int schedule_explain(const struct schedule *schedule);
