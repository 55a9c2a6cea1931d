#include "core/coll/schedule.h"

#include "base/long_copy.h"
#include "base/resource_limit.h"
#include "base/tracepoint.h"
#include "core/datatype/pack.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/engine/payload_memcpy.h"
#include "core/op/apply.h"
#include "core/op/op.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/free_list.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECE_MULTIPLE = 64, /* transfer_receive_into cuts a message at multiples of this many bytes */
    FIRST_STEP_CAPACITY = 8,
};

static struct free_list transfer_pool;
static struct free_list step_pool; /* arrays of FIRST_STEP_CAPACITY */

void schedule_fail(struct schedule *schedule, int error, struct process *failed_peer)
{
    if (schedule->error)
        return;
    schedule->error = error;
    schedule->failed_peer = failed_peer;
}

static void on_transfer_complete(struct request *request)
{
    struct schedule_transfer *entry = container_of(request, struct schedule_transfer, transfer.request);
    struct schedule *schedule = entry->schedule;
    if (unlikely(request->error))
        schedule_fail(schedule, request->error, entry->transfer.envelope.peer);
    schedule->abandoned |= request->diagnosed;
    if (entry->watch.receive)
        slot_unwatch(&entry->watch);
    schedule->pending--;
    schedule->pending_receives -= entry->is_receive;
    if (schedule->recording && schedule_wait_is_over(schedule))
        schedule->on_transfers_complete(schedule);
}

static struct schedule_transfer *add_transfer(struct schedule *schedule)
{
    struct schedule_transfer *entry = free_list_take(&transfer_pool, sizeof *entry);
    request_create(&entry->transfer.request, &transfer_class, NULL);
    entry->transfer.request.on_complete = on_transfer_complete;
    entry->schedule = schedule;
    entry->is_receive = false;
    entry->watch.receive = NULL;
    entry->next = schedule->transfers;
    schedule->transfers = entry;
    schedule->pending++;
    return entry;
}

struct schedule_transfer *schedule_add_receive(struct schedule *schedule)
{
    struct schedule_transfer *entry = add_transfer(schedule);
    entry->is_receive = true;
    schedule->pending_receives++;
    return entry;
}

static struct envelope envelope_for(const struct schedule *schedule, int peer, int source)
{
    const struct coll_participants *participants = &schedule->participants;
    struct process *process = likely(peer < participants->first_size)
                                  ? group_process(participants->first, peer)
                                  : group_process(participants->second, peer - participants->first_size);
    return (struct envelope){
        .context = schedule->comm->collective, .peer = process, .source = source, .tag = schedule->tag};
}

void schedule_send_now(struct schedule *schedule, const struct envelope *envelope,
                       const struct buffer *buffer)
{
    if (unlikely(schedule->error)) {
        if (!schedule->abandoned)
            transfer_send_error(envelope, schedule->error);
    } else if (!buffer->datatype->dense ||
               !transfer_send_now(envelope, buffer_start(buffer), (size_t)buffer_bytes(*buffer))) {
        transfer_send(&add_transfer(schedule)->transfer, envelope, buffer, false);
    }
}

static void execute_send(struct schedule *schedule, int peer, const struct buffer *buffer)
{
    struct envelope envelope = envelope_for(schedule, peer, schedule->participants.self);
    schedule_send_now(schedule, &envelope, buffer);
    trace_point(POINT_MID_COLLECTIVE);
}

static void execute_receive(struct schedule *schedule, int peer, const struct buffer *buffer)
{
    struct envelope envelope = envelope_for(schedule, peer, peer);
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    /* After an error the message is still taken, so that its sender can go on, but not kept. */
    if (likely(!schedule->abandoned))
        transfer_receive(&schedule_add_receive(schedule)->transfer, &envelope,
                         schedule->error ? &nothing : buffer);
}

void schedule_store(const struct schedule *schedule, const struct step_destination *to, MPI_Count offset,
                    const void *bytes, size_t length)
{
    MPI_Count first = MAX(offset, to->offset);
    MPI_Count end = MIN(offset + (MPI_Count)length, to->offset + buffer_bytes(to->buffer));
    if (first >= end)
        return;
    const struct datatype *datatype = to->buffer.datatype;
    const char *from = (const char *)bytes + (first - offset);
    MPI_Count at = first - to->offset;
    size_t used = (size_t)(end - first);
    if (to->combines) {
        struct buffer right = buffer_at(to->buffer, to->right);
        op_find_kernel(schedule->op, datatype)(from, buffer_start(&right) + at,
                                               buffer_start(&to->buffer) + at,
                                               used / (size_t)datatype->basic->size);
    } else if (likely(datatype->dense)) {
        payload_copy(buffer_start(&to->buffer) + at, from, used);
    } else {
        datatype_unpack(datatype, to->buffer.address, at, from, used);
    }
}

void schedule_store_arrival(struct transfer *transfer, MPI_Count offset, const void *bytes, size_t length)
{
    const struct schedule_transfer *entry = container_of(transfer, struct schedule_transfer, transfer);
    schedule_store(entry->schedule, &entry->destination, offset, bytes, length);
}

static void execute_receive_into(struct schedule *schedule, int peer, const struct step_destination *to)
{
    if (unlikely(schedule->error)) {
        execute_receive(schedule, peer, &to->buffer);
        return;
    }
    struct envelope envelope = envelope_for(schedule, peer, peer);
    struct schedule_transfer *entry = schedule_add_receive(schedule);
    entry->destination = *to;
    transfer_receive_into(&entry->transfer, &envelope, buffer_bytes(to->buffer), schedule_store_arrival);
}

static void execute_receive_combine(struct schedule *schedule, int peer, const void *right,
                                    const struct buffer *out)
{
    struct step_destination to = {
        .buffer = {out->address, out->count, out->datatype}, .right = right, .combines = true};
    execute_receive_into(schedule, peer, &to);
}

bool schedule_can_combine_on_arrival(const struct schedule *schedule, struct buffer buffer)
{
    /* No element may be cut in two. */
    return schedule->op->code != OP_USER && buffer.datatype->dense && buffer.datatype->basic &&
           PIECE_MULTIPLE % buffer.datatype->basic->size == 0;
}

bool schedule_shares_memory_with(const struct schedule *schedule, int peer)
{
    return engine_shares_memory_with(envelope_for(schedule, peer, peer).peer);
}

static void execute_copy(struct schedule *schedule, const struct buffer *from, const struct buffer *to)
{
    MPI_Count bytes = buffer_bytes(*from);
    if (bytes > buffer_bytes(*to))
        schedule_fail(schedule, MPI_ERR_TRUNCATE, library_engine->self);
    if (schedule->error || !bytes)
        return;
    if (from->datatype->dense && to->datatype->dense)
        long_copy(buffer_start(to), buffer_start(from), (size_t)bytes);
    else
        datatype_copy(from->datatype, from->address, to->datatype, to->address, bytes);
}

static void execute_combine(struct schedule *schedule, const void *left, const void *right,
                            const struct buffer *out)
{
    if (!schedule->error)
        op_combine(schedule->op, left, right, out->address, out->count, out->datatype);
}

static void execute_transpose(const struct schedule_step *step)
{
    size_t rows = (size_t)step->matrix.rows, columns = (size_t)step->matrix.columns;
    size_t each = (size_t)step->from.count / (rows * columns);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            payload_copy((char *)step->buffer.address + (column * rows + row) * each,
                         (const char *)step->from.address + (row * columns + column) * each, each);
}

void schedule_free_transfers(struct schedule *schedule)
{
    struct schedule_transfer *next;
    for (struct schedule_transfer *entry = schedule->transfers; entry; entry = next) {
        next = entry->next;
        free_list_put(&transfer_pool, entry);
    }
    schedule->transfers = NULL;
}

void schedule_describe(const struct schedule *schedule, struct wait_description *description)
{
    wait_description_begin(description, WAIT_ALL_OF);
    for (struct schedule_transfer *entry = schedule->transfers; entry; entry = entry->next)
        if (entry->is_receive || schedule->waits_for_sends)
            request_describe(&entry->transfer.request, description);
    wait_description_end(description);
}

void schedule_abandon_transfers(struct schedule *schedule)
{
    for (struct schedule_transfer *entry = schedule->transfers; entry; entry = entry->next)
        transfer_abandon(&entry->transfer, schedule->error);
}

static inline bool transfers_are_complete(void *subject)
{
    struct schedule *schedule = subject;
    if (unlikely(schedule->abandoned))
        schedule_abandon_transfers(schedule);
    return schedule_wait_is_over(schedule);
}

static void describe_transfers(void *subject, struct wait_description *description)
{
    schedule_describe(subject, description);
}

/* One peer at a time, so that a long wait in an alltoall does not send a query to all. */
static void diagnose_transfers(void *subject)
{
    const struct schedule *schedule = subject;
    struct schedule_transfer *entry = schedule->transfers;
    while (entry && entry->transfer.request.complete)
        entry = entry->next;
    if (entry && !schedule->abandoned)
        request_abandon_if_hopeless(&entry->transfer.request);
}

static __attribute__((noinline)) void wait_for_transfers(struct schedule *schedule, bool waits_for_sends)
{
    static const struct wait_class class = {
        .is_over = transfers_are_complete, .describe = describe_transfers, .stalled = diagnose_transfers};
    schedule->waits_for_sends = waits_for_sends;
    if (!schedule_wait_is_over(schedule))
        wait_until(library_progress, &class, schedule);
    progress_flush(library_progress);
    if (!schedule->pending)
        schedule_free_transfers(schedule);
}

static inline void execute_wait(struct schedule *schedule, bool waits_for_sends)
{
    if (schedule->transfers)
        wait_for_transfers(schedule, waits_for_sends);
    trace_point(POINT_MID_COLLECTIVE);
}

void schedule_execute(struct schedule *schedule, const struct schedule_step *step)
{
    switch (step->kind) {
    case STEP_SEND:
        execute_send(schedule, step->peer, &step->buffer);
        break;
    case STEP_RECEIVE:
        execute_receive(schedule, step->peer, &step->buffer);
        break;
    case STEP_RECEIVE_IN_FRAMES:
        execute_receive_into(schedule, step->peer, &(struct step_destination){.buffer = step->buffer});
        break;
    case STEP_RECEIVE_COMBINE:
        execute_receive_combine(schedule, step->peer, step->right, &step->buffer);
        break;
    case STEP_COPY:
        execute_copy(schedule, &step->from, &step->buffer);
        break;
    case STEP_TRANSPOSE:
        if (!schedule->error)
            execute_transpose(step);
        break;
    case STEP_COMBINE:
        execute_combine(schedule, step->from.address, step->right, &step->buffer);
        break;
    case STEP_WAIT:
    case STEP_WAIT_FOR_RECEIVES:
        execute_wait(schedule, step->kind == STEP_WAIT);
        break;
    case STEP_PUBLISH:
    case STEP_TAKE:
    case STEP_TAKE_COMBINE:
        assert(false); /* slot_steps.c executes these */
    }
}

__attribute__((noinline)) struct schedule_step *
schedule_record(struct schedule *schedule, enum step_kind kind, int peer, const struct buffer *buffer)
{
    size_t count = schedule->step_count++;
    /* The capacity is not stored: it is a power of two. */
    bool is_full = count >= FIRST_STEP_CAPACITY && (count & (count - 1)) == 0;
    if (count == 0)
        schedule->steps = free_list_take(&step_pool, FIRST_STEP_CAPACITY * sizeof *schedule->steps);
    else if (is_full)
        schedule->steps = memory_resize(schedule->steps, 2 * count, sizeof *schedule->steps);
    struct schedule_step *step = &schedule->steps[count];
    step->kind = kind;
    step->peer = peer;
    step->number = 0;
    step->buffer = buffer ? *BUFFER_REFERENCE(*buffer) : (struct buffer){0};
    step->from = (struct buffer){0};
    step->right = NULL;
    return step;
}

void schedule_free_steps(struct schedule *schedule)
{
    if (schedule->step_count > FIRST_STEP_CAPACITY)
        free(schedule->steps);
    else if (schedule->step_count)
        free_list_put(&step_pool, schedule->steps);
}

void schedule_issue_send(struct schedule *schedule, int peer, const struct buffer *buffer)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_SEND, peer, buffer);
    else
        execute_send(schedule, peer, buffer);
}

void schedule_issue_receive(struct schedule *schedule, int peer, const struct buffer *buffer)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_RECEIVE, peer, buffer);
    else
        execute_receive(schedule, peer, buffer);
}

void schedule_receive_in_frames(struct schedule *schedule, int peer, struct buffer buffer)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_RECEIVE_IN_FRAMES, peer, &buffer);
    else
        execute_receive_into(schedule, peer, &(struct step_destination){.buffer = buffer});
}

void schedule_issue_receive_combine(struct schedule *schedule, int peer, const void *right,
                                    const struct buffer *out)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_RECEIVE_COMBINE, peer, out)->right = right;
    else
        execute_receive_combine(schedule, peer, right, out);
}

void schedule_issue_copy(struct schedule *schedule, const struct buffer *from, const struct buffer *to)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_COPY, 0, to)->from = *from;
    else
        execute_copy(schedule, from, to);
}

void schedule_transpose(struct schedule *schedule, struct buffer from, struct buffer to, int rows,
                        int columns)
{
    struct schedule_step step = {
        .kind = STEP_TRANSPOSE, .buffer = to, .from = from, .matrix = {rows, columns}};
    if (schedule->recording)
        *schedule_record(schedule, STEP_TRANSPOSE, 0, NULL) = step;
    else
        schedule_execute(schedule, &step);
}

void schedule_issue_combine(struct schedule *schedule, const void *left, const void *right,
                            const struct buffer *out)
{
    if (!schedule->recording) {
        execute_combine(schedule, left, right, out);
        return;
    }
    struct schedule_step *step = schedule_record(schedule, STEP_COMBINE, 0, out);
    step->from.address = (void *)left;
    step->right = right;
}

void schedule_wait(struct schedule *schedule)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_WAIT, 0, NULL);
    else
        execute_wait(schedule, true);
}

void schedule_wait_for_receives(struct schedule *schedule)
{
    if (schedule->recording)
        schedule_record(schedule, STEP_WAIT_FOR_RECEIVES, 0, NULL);
    else
        execute_wait(schedule, false);
}

int schedule_explain(const struct schedule *schedule)
{
    int error = schedule->error;
    const struct process *failed_peer = schedule->failed_peer;
    if (!error || schedule->abandoned)
        return error;
    if (schedule->comm->messages->error)
        return comm_check_usable(schedule->comm);
    if (error == MPIX_ERR_REVOKED) /* a peer's error has come before the revocation itself */
        return error_detail(error, "the communicator has been revoked");
    if (error == MPI_ERR_TRUNCATE)
        return error_detail(error,
                            "a rank sends more than its peer expects: the counts or datatypes do not match");
    if (error == MPI_ERR_NO_MEM && schedule->missing_bytes)
        return error_detail(error, "cannot allocate %zu bytes of scratch memory: %s", schedule->missing_bytes,
                            limit_explain(ENOMEM, LIMIT_MEMORY, schedule->missing_bytes).text);
    if (error == MPI_ERR_NO_MEM)
        return error_detail(error, "another member of the communicator has run out of memory");
    if (failed_peer && !process_is_live(failed_peer) && error == process_error(failed_peer))
        return process_explain(failed_peer);
    if (error == MPIX_ERR_PROC_FAILED || error == MPI_ERR_PROC_ABORTED)
        return error_detail(error, "a member of the communicator has %s",
                            error == MPIX_ERR_PROC_FAILED ? "failed" : "quit or was aborted");
    return error;
}
