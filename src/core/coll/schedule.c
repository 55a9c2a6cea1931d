/* Takes single steps, for every form. */
#include "core/coll/schedule.h"

#include "base/resource_limit.h"
#include "base/tracepoint.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/op/op.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/free_list.h"

#include <errno.h>
#include <string.h>

struct scratch {
    struct scratch *next;
    size_t capacity;
    _Alignas(16) char bytes[];
};

/* Fresh pages cost more than the copy into them, so one block is kept between collectives. */
enum { SPARE_LIMIT = 64 << 20 };
static struct scratch *spare;
static struct free_list hop_pool;

static void fail(struct schedule *schedule, int error, struct process *culprit)
{
    if (schedule->error)
        return;
    schedule->error = error;
    schedule->culprit = culprit;
}

static void hop_complete(struct request *request)
{
    struct schedule_transfer *hop = container_of(request, struct schedule_transfer, transfer.request);
    struct schedule *schedule = hop->schedule;
    if (unlikely(request->error))
        fail(schedule, request->error, hop->transfer.envelope.peer);
    schedule->halted |= request->diagnosed;
    if (--schedule->pending == 0 && schedule->recording)
        schedule->hops_complete(schedule);
}

static struct schedule_transfer *add_hop(struct schedule *schedule)
{
    struct schedule_transfer *hop = free_list_take(&hop_pool, sizeof *hop);
    request_create(&hop->transfer.request, &transfer_class, NULL);
    hop->transfer.request.on_complete = hop_complete;
    hop->schedule = schedule;
    hop->next = schedule->hops;
    schedule->hops = hop;
    schedule->pending++;
    return hop;
}

static struct envelope envelope_for(const struct schedule *schedule, int place, int source)
{
    const struct places *places = &schedule->places;
    struct process *peer = likely(place < places->first_size) ? places->first[place]
                                                              : places->second[place - places->first_size];
    return (struct envelope){schedule->comm->collective, peer, source, schedule->tag};
}

static void take_send(struct schedule *schedule, int place, const struct buffer *buffer)
{
    struct envelope envelope = envelope_for(schedule, place, schedule->places.self);
    if (unlikely(schedule->error)) {
        if (!schedule->halted)
            transfer_send_error(&envelope, schedule->error);
    } else if (!buffer->datatype->dense ||
               !transfer_send_now(&envelope, buffer_start(buffer), (size_t)buffer_bytes(*buffer))) {
        transfer_send(&add_hop(schedule)->transfer, &envelope, buffer, false);
    }
    trace_point(POINT_MID_COLLECTIVE);
}

static void take_receive(struct schedule *schedule, int place, const struct buffer *buffer)
{
    struct envelope envelope = envelope_for(schedule, place, place);
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    if (likely(!schedule->halted))
        transfer_receive(&add_hop(schedule)->transfer, &envelope, schedule->error ? &nothing : buffer);
}

static void combine_arrival(struct transfer *transfer, MPI_Count offset, const void *bytes, size_t length)
{
    const struct schedule_transfer *hop = container_of(transfer, struct schedule_transfer, transfer);
    op_find_kernel(hop->schedule->op, hop->datatype)(bytes, hop->right + offset, hop->out + offset,
                                                     length / (size_t)hop->datatype->basic->size);
}

static void take_receive_combine(struct schedule *schedule, const struct step *step)
{
    if (unlikely(schedule->error)) {
        take_receive(schedule, step->place, &step->buffer);
        return;
    }
    struct envelope envelope = envelope_for(schedule, step->place, step->place);
    struct schedule_transfer *hop = add_hop(schedule);
    hop->datatype = step->buffer.datatype;
    hop->out = buffer_start(&step->buffer);
    hop->right = buffer_start(&(struct buffer){(void *)step->right, 0, step->buffer.datatype});
    transfer_receive_into(&hop->transfer, &envelope, buffer_bytes(step->buffer), combine_arrival);
}

bool schedule_can_combine_on_arrival(const struct schedule *schedule, struct buffer buffer)
{
    /* Pieces arrive in multiples of 64 bytes. */
    return schedule->op->code != OP_USER && buffer.datatype->dense && buffer.datatype->basic &&
           64 % buffer.datatype->basic->size == 0;
}

bool schedule_is_near(const struct schedule *schedule, int place)
{
    return engine_shares_memory_with(envelope_for(schedule, place, place).peer);
}

static void take_copy(struct schedule *schedule, const struct buffer *from, const struct buffer *to)
{
    MPI_Count bytes = buffer_bytes(*from);
    if (bytes > buffer_bytes(*to))
        fail(schedule, MPI_ERR_TRUNCATE, library_engine->self);
    if (schedule->error || !bytes)
        return;
    if (from->datatype->dense && to->datatype->dense)
        memmove(buffer_start(to), buffer_start(from), (size_t)bytes);
    else
        datatype_copy(from->datatype, from->address, to->datatype, to->address, bytes);
}

void schedule_clear_hops(struct schedule *schedule)
{
    for (struct schedule_transfer *hop = schedule->hops, *next; hop; hop = next) {
        next = hop->next;
        free_list_put(&hop_pool, hop);
    }
    schedule->hops = NULL;
}

void schedule_describe(const struct schedule *schedule, struct wait_description *description)
{
    wait_description_begin(description, WAIT_ALL_OF);
    for (struct schedule_transfer *hop = schedule->hops; hop; hop = hop->next)
        request_describe(&hop->transfer.request, description);
    wait_description_end(description);
}

void schedule_abandon_transfers(struct schedule *schedule)
{
    for (struct schedule_transfer *hop = schedule->hops; hop; hop = hop->next)
        transfer_abandon(&hop->transfer, schedule->error);
}

static inline bool transfers_are_complete(void *subject)
{
    struct schedule *schedule = subject;
    if (unlikely(schedule->halted))
        schedule_abandon_transfers(schedule);
    return schedule->pending == 0;
}

static void describe_transfers(void *subject, struct wait_description *description)
{
    schedule_describe(subject, description);
}

/* One peer at a time, so that a long wait in an alltoall does not send a query to all. */
static void diagnose_transfers(void *subject)
{
    const struct schedule *schedule = subject;
    struct schedule_transfer *hop = schedule->hops;
    while (hop && hop->transfer.request.complete)
        hop = hop->next;
    if (hop && !schedule->halted)
        request_abandon_if_hopeless(&hop->transfer.request);
}

static void await_hops(struct schedule *schedule)
{
    static const struct wait_class class = {
        .is_over = transfers_are_complete, .describe = describe_transfers, .stalled = diagnose_transfers};
    if (schedule->pending) {
        wait_until(library_progress, &class, schedule);
        progress_flush(library_progress);
    }
    schedule_clear_hops(schedule);
    trace_point(POINT_MID_COLLECTIVE);
}

static ALWAYS_INLINE void take(struct schedule *schedule, const struct step *step)
{
    switch (step->kind) {
    case STEP_SEND:
        take_send(schedule, step->place, &step->buffer);
        break;
    case STEP_RECEIVE:
        take_receive(schedule, step->place, &step->buffer);
        break;
    case STEP_RECEIVE_COMBINE:
        take_receive_combine(schedule, step);
        break;
    case STEP_COPY:
        take_copy(schedule, &step->from, &step->buffer);
        break;
    case STEP_COMBINE:
        if (!schedule->error)
            op_combine(schedule->op, step->from.address, step->right, step->buffer.address,
                       step->buffer.count, step->buffer.datatype);
        break;
    case STEP_WAIT:
        await_hops(schedule);
        break;
    }
}

void schedule_take(struct schedule *schedule, const struct step *step)
{
    take(schedule, step);
}

static void record(struct schedule *schedule, struct step step)
{
    size_t count = schedule->step_count++;
    if (count == 0 || (count >= 8 && (count & (count - 1)) == 0))
        schedule->steps = memory_resize(schedule->steps, count ? 2 * count : 8, sizeof step);
    schedule->steps[count] = step;
}

static ALWAYS_INLINE void issue(struct schedule *schedule, struct step step)
{
    if (schedule->recording)
        record(schedule, step);
    else
        take(schedule, &step);
}

void schedule_send(struct schedule *schedule, int place, struct buffer buffer)
{
    issue(schedule, (struct step){.kind = STEP_SEND, .place = place, .buffer = buffer});
}

void schedule_receive(struct schedule *schedule, int place, struct buffer buffer)
{
    issue(schedule, (struct step){.kind = STEP_RECEIVE, .place = place, .buffer = buffer});
}

void schedule_receive_combine(struct schedule *schedule, int place, const void *right, struct buffer out)
{
    issue(schedule,
          (struct step){.kind = STEP_RECEIVE_COMBINE, .place = place, .buffer = out, .right = right});
}

void schedule_copy(struct schedule *schedule, struct buffer from, struct buffer to)
{
    if (from.address != to.address || from.datatype != to.datatype)
        issue(schedule, (struct step){.kind = STEP_COPY, .buffer = to, .from = from});
}

void schedule_combine(struct schedule *schedule, const void *left, const void *right, struct buffer out)
{
    issue(schedule,
          (struct step){.kind = STEP_COMBINE, .buffer = out, .from.address = (void *)left, .right = right});
}

void schedule_wait(struct schedule *schedule)
{
    issue(schedule, (struct step){.kind = STEP_WAIT});
}

static struct scratch *take_scratch(size_t bytes)
{
    struct scratch *scratch = spare;
    spare = NULL;
    if (scratch && scratch->capacity >= bytes)
        return scratch;
    /* The larger block would replace it anyway, and may need its room. */
    free(scratch);
    scratch = malloc(sizeof *scratch + bytes);
    if (scratch)
        scratch->capacity = bytes;
    return scratch;
}

struct buffer schedule_bytes(struct schedule *schedule, MPI_Count bytes)
{
    size_t rounded = ((size_t)bytes + 15) & ~(size_t)15;
    if (rounded <= SCHEDULE_ARENA_BYTES - schedule->arena_used) {
        schedule->arena_used += rounded;
        return buffer_of_bytes(schedule->arena + schedule->arena_used - rounded, bytes);
    }
    struct scratch *scratch = take_scratch(rounded);
    if (!scratch) {
        schedule->lacking = rounded;
        fail(schedule, MPI_ERR_NO_MEM, NULL);
        return buffer_of_bytes(NULL, bytes);
    }
    scratch->next = schedule->scratch;
    schedule->scratch = scratch;
    return buffer_of_bytes(scratch->bytes, bytes);
}

struct buffer schedule_buffer_like(struct schedule *schedule, struct buffer model)
{
    const struct datatype *type = model.datatype;
    MPI_Count reach = model.count ? (model.count - 1) * type->extent : 0;
    MPI_Count lowest = type->true_lower_bound + (reach < 0 ? reach : 0);
    /* A user's function may assign whole structures, with their padding. */
    MPI_Count element = type->extent > type->true_extent ? type->extent : type->true_extent;
    MPI_Count skew = lowest & 15;
    void *memory = schedule_bytes(schedule, skew + llabs(reach) + element).address;
    model.address = (void *)((uintptr_t)memory + (uintptr_t)(skew - lowest));
    return model;
}

void schedule_free_scratch(struct schedule *schedule)
{
    for (struct scratch *scratch = schedule->scratch, *next; scratch; scratch = next) {
        next = scratch->next;
        if (scratch->capacity <= SPARE_LIMIT && (!spare || spare->capacity < scratch->capacity)) {
            free(spare);
            spare = scratch;
        } else {
            free(scratch);
        }
    }
}

int schedule_explain(const struct schedule *schedule)
{
    int error = schedule->error;
    const struct process *culprit = schedule->culprit;
    if (!error || schedule->halted)
        return error;
    if (schedule->comm->messages->error)
        return comm_check_usable(schedule->comm);
    if (error == MPIX_ERR_REVOKED) /* a peer's error has come before the revocation itself */
        return error_detail(error, "the communicator has been revoked");
    if (error == MPI_ERR_TRUNCATE)
        return error_detail(error,
                            "a rank sends more than its peer expects: the counts or datatypes do not match");
    if (error == MPI_ERR_NO_MEM && schedule->lacking)
        return error_detail(error, "cannot allocate %zu bytes of scratch memory: %s", schedule->lacking,
                            limit_explain(ENOMEM, LIMIT_MEMORY, schedule->lacking).text);
    if (error == MPI_ERR_NO_MEM)
        return error_detail(error, "another member of the communicator has run out of memory");
    if (culprit && !process_is_live(culprit) && error == process_error(culprit))
        return process_explain(culprit);
    if (error == MPIX_ERR_PROC_FAILED || error == MPI_ERR_PROC_ABORTED)
        return error_detail(error, "a member of the communicator has %s",
                            error == MPIX_ERR_PROC_FAILED ? "failed" : "quit or was aborted");
    return error;
}
