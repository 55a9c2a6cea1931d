#include "core/engine/transfer.h"

#include "core/datatype/pack.h"
#include "core/engine/engine_state.h"
#include "core/engine/finalize_query.h"
#include "core/engine/inflight.h"
#include "core/engine/receive.h"
#include "core/engine/send.h"
#include "core/engine/send_eager.h"
#include "core/engine/unexpected_message.h"
#include "core/progress/progress.h"
#include "core/progress/wait_description.h"
#include "core/runtime/error_detail.h"

/* Starting */

static inline void initialize(struct transfer *transfer, const struct envelope *envelope,
                              const struct buffer *buffer)
{
    /* Field by field, since a wide load of fields that have just been stored waits for every earlier store.
     */
    transfer->envelope.context = envelope->context;
    transfer->envelope.peer = envelope->peer;
    transfer->envelope.source = envelope->source;
    transfer->envelope.tag = envelope->tag;
    transfer->buffer.address = buffer->address;
    transfer->buffer.count = buffer->count;
    transfer->buffer.datatype = buffer->datatype;
    transfer->buffer_bytes = buffer->count * buffer->datatype->size;
    transfer->bytes_moved = 0;
    transfer->id = 0;
    transfer->lane = NULL;
    transfer->cancellable = false;
    context_retain(envelope->context);
}

static ALWAYS_INLINE void start_send(struct transfer *transfer, const struct envelope *envelope,
                                     const struct buffer *buffer, const struct datatype *original_type,
                                     bool synchronous)
{
    initialize(transfer, envelope, buffer);
    if (unlikely(envelope->context->verifier)) {
        transfer->type_digest = envelope->context->verifier->digest(original_type, transfer->buffer_bytes);
        synchronous = true;
    }
    transfer->synchronous = synchronous;
    transfer->stage = STAGE_QUEUED;
    if (unlikely(envelope->context->error)) {
        inflight_finish(transfer, envelope->context->error);
    } else if (unlikely(!process_is_live(envelope->peer))) {
        inflight_finish(transfer, process_error(envelope->peer));
    } else {
        if (synchronous)
            inflight_add(transfer); /* its first frame carries the id that the FIN will name */
        send_write_or_queue(transfer, peer_of(envelope->peer));
    }
}

void transfer_send(struct transfer *transfer, const struct envelope *envelope, const struct buffer *buffer,
                   bool synchronous)
{
    start_send(transfer, envelope, buffer, buffer->datatype, synchronous);
}

void transfer_send_copy(struct transfer *transfer, const struct envelope *envelope,
                        const struct buffer *buffer, void *copy)
{
    MPI_Count bytes = buffer->count * buffer->datatype->size;
    struct buffer packed = {copy, bytes, datatype_predefined(MPI_BYTE)};
    if (!eager_can_replace_copy(envelope, (uint64_t)bytes)) {
        if (bytes)
            datatype_pack(buffer->datatype, buffer->address, 0, copy, (size_t)bytes);
        start_send(transfer, envelope, &packed, buffer->datatype, false);
        return;
    }
    initialize(transfer, envelope, buffer);
    transfer->synchronous = false;
    transfer->stage = STAGE_QUEUED;
    eager_write_what_fits(transfer, envelope->peer->peer);
    MPI_Count written = transfer->bytes_moved;
    if (written < bytes)
        datatype_pack(buffer->datatype, buffer->address, written, (char *)copy + written,
                      (size_t)(bytes - written));
    transfer->buffer = packed;
    send_write_or_queue(transfer, envelope->peer->peer);
}

void transfer_send_in_series(struct transfer *transfer, const struct envelope *envelope,
                             const struct buffer *buffer, enum next_message next)
{
    struct peer *peer = envelope->peer->peer;
    struct channel *channel = peer && peer->lane ? peer->lane->channel : NULL;
    if (channel) {
        channel->may_hold_frame = next == NEXT_MESSAGE_AT_ONCE;
        channel->expects_burst = next == NEXT_MESSAGE_LATER;
    }
    transfer_send(transfer, envelope, buffer, false);
    if (!channel)
        return;
    channel->may_hold_frame = channel->expects_burst = false;
    if (next == NEXT_MESSAGE_NONE)
        peer_flush_if_busy(peer);
}

bool transfer_send_now(const struct envelope *envelope, const void *bytes, size_t length)
{
    return eager_send_now(envelope, bytes, length);
}

void transfer_send_error(const struct envelope *envelope, int error)
{
    eager_send_error(envelope, error);
}

bool transfer_lacks_credit(const struct envelope *envelope, const struct buffer *buffer)
{
    uint64_t length = (uint64_t)(buffer->count * buffer->datatype->size);
    const struct peer *peer = envelope->peer->peer;
    return peer && eager_is_within_limit(peer, length) && !eager_has_credit(peer, length);
}

void transfer_receive(struct transfer *transfer, const struct envelope *envelope, const struct buffer *buffer)
{
    initialize(transfer, envelope, buffer);
    transfer->sink = NULL;
    receive_start(transfer);
}

void transfer_receive_into(struct transfer *transfer, const struct envelope *envelope, MPI_Count capacity,
                           transfer_sink *sink)
{
    initialize(transfer, envelope,
               &(struct buffer){.count = capacity, .datatype = datatype_predefined(MPI_BYTE)});
    transfer->sink = sink;
    receive_start(transfer);
}

void transfer_receive_message(struct transfer *transfer, struct context *context, struct unexpected *message,
                              const struct buffer *buffer)
{
    initialize(transfer, &(struct envelope){.context = context}, buffer);
    transfer->sink = NULL;
    unexpected_unclaim(message);
    receive_unexpected(transfer, message);
}

/* Cancellation and failure */

static void abandon(struct transfer *transfer, int error, bool notify_receiver)
{
    if (stage_is_of_receive(transfer->stage))
        receive_abandon(transfer, error);
    else
        send_abandon(transfer, error, notify_receiver);
}

void transfer_abandon(struct transfer *transfer, int error)
{
    if (!transfer->request.complete)
        abandon(transfer, error, true);
}

void transfer_cancel(struct transfer *transfer)
{
    if (transfer->request.complete)
        return;
    transfer->cancellable = false;
    if (stage_is_of_receive(transfer->stage))
        receive_cancel(transfer);
    else
        send_cancel(transfer);
}

bool transfer_is_posted(const struct transfer *transfer)
{
    return !transfer->request.complete && transfer->stage == STAGE_POSTED;
}

/* The callback of a receive that fails may change any queue. So posted receives are first moved to the table
 * of inflight.h, which may change during a walk. */
static void unpost_receives(struct context *context, const struct process *only_from)
{
    struct match_entry *entry, *next;
    DL_FOREACH_SAFE (context->posted.head, entry, next) {
        struct transfer *transfer = container_of(entry, struct transfer, entry);
        if (!only_from || transfer->envelope.peer == only_from)
            receive_unpost(transfer);
    }
}

void transfer_fail_context(struct engine *engine, uint64_t context_id, int error)
{
    struct context *context = context_find_or_create(engine, context_id);
    if (context->error)
        return;
    context_set_error(context, error);
    unexpected_drop_all(context);
    unpost_receives(context, NULL);
    INFLIGHT_FOREACH (engine, transfer)
        if (transfer->envelope.context->id == context_id)
            abandon(transfer, error, false);
    progress_notify(&engine->progress);
}

void transfers_fail_process(struct process *process)
{
    for (struct context *context = process->engine->contexts; context; context = context->hh.next)
        unpost_receives(context, process);
    INFLIGHT_FOREACH (process->engine, transfer)
        if (transfer->envelope.peer == process)
            abandon(transfer, process_error(process), false);
}

void transfers_fail_all(struct engine *engine, int error)
{
    for (struct context *context = engine->contexts; context; context = context->hh.next)
        unpost_receives(context, NULL);
    INFLIGHT_FOREACH (engine, transfer) {
        if (transfer->stage == STAGE_DEREGISTERING)
            inflight_finish(transfer, transfer->deferred_error);
        else
            abandon(transfer, error, false);
    }
}

void transfers_close_channel(struct lane *lane)
{
    if (lane->message)
        lane->message->lane = NULL;
    if (lane->transfer)
        lane->transfer->lane = NULL;
    INFLIGHT_FOREACH (lane->peer->engine, transfer)
        if (transfer->lane == lane && !stage_is_of_receive(transfer->stage)) {
            send_leave_lane(transfer, false);
            transfer->lane = NULL;
        }
    lane->channel->operations->close(lane->channel);
    if (!lane->peer->direct_copies)
        return;
    /* Only now is it certain that the channel writes into no buffer any more. */
    INFLIGHT_FOREACH (lane->peer->engine, transfer)
        if (transfer->lane == lane)
            receive_on_direct_copy_done(transfer, false);
}

/* The request class */

static enum wait_kind awaited_event(const struct transfer *transfer)
{
    if (transfer->stage == STAGE_POSTED)
        return WAIT_MESSAGE;
    if (transfer->stage == STAGE_AWAITING_MATCH || transfer->stage == STAGE_REFUSED)
        return WAIT_RECEIVE;
    return WAIT_PEER_REPLY;
}

void transfer_describe(struct request *request, struct wait_description *description)
{
    const struct transfer *transfer = container_of(request, struct transfer, request);
    const struct envelope *envelope = &transfer->envelope;
    struct wait_node node = {
        .kind = awaited_event(transfer), .context = envelope->context->id, .tag = envelope->tag};
    if (envelope->peer)
        node.peer = envelope->peer->contact.id;
    wait_description_add(description, node);
}

void transfers_describe(struct engine *engine, struct wait_description *description)
{
    for (struct context *context = engine->contexts; context; context = context->hh.next)
        for (struct match_entry *entry = context->posted.head; entry; entry = entry->next)
            transfer_describe(&container_of(entry, struct transfer, entry)->request, description);
    INFLIGHT_FOREACH (engine, transfer)
        transfer_describe(&transfer->request, description);
}

struct transfer *transfers_find_verified_send(struct engine *engine)
{
    INFLIGHT_FOREACH (engine, transfer)
        if (transfer->envelope.context->verifier && !stage_is_of_receive(transfer->stage))
            return transfer;
    return NULL;
}

int transfer_collect(struct request *request)
{
    const struct transfer *transfer = container_of(request, struct transfer, request);
    const struct process *peer = transfer->envelope.peer;
    if (likely(!request->error))
        return MPI_SUCCESS;
    if (request->error == MPI_ERR_TRUNCATE && transfer->length > transfer->buffer_bytes)
        return error_detail(
            MPI_ERR_TRUNCATE, "the message from %s has %lld bytes, but the buffer holds only %lld",
            process_name(peer), (long long)transfer->length, (long long)transfer->buffer_bytes);
    if (request->error == MPIX_ERR_REVOKED)
        return error_detail(MPIX_ERR_REVOKED, "the communicator has been revoked");
    if (peer && !process_is_live(peer) && request->error == process_error(peer))
        return process_explain(peer);
    return request->error;
}

int transfer_diagnose(struct request *request)
{
    struct transfer *transfer = container_of(request, struct transfer, request);
    struct process *peer = transfer->envelope.peer;
    if (request->complete || !peer)
        return MPI_SUCCESS;
    if (transfer->stage == STAGE_REFUSED)
        return send_explain_refusal(transfer);
    if (transfer->stage == STAGE_AWAITING_MATCH && transfer->envelope.context->verifier)
        transfer->envelope.context->verifier->stalled(transfer);
    bool unmatched = transfer->stage == STAGE_POSTED || transfer->stage == STAGE_AWAITING_MATCH;
    return unmatched && process_is_finalizing(peer) ? process_explain_finalizing(peer) : MPI_SUCCESS;
}

void transfer_abandon_request(struct request *request, int error)
{
    transfer_abandon(container_of(request, struct transfer, request), error);
}

const struct request_class transfer_class = {TRANSFER_FUNCTIONS, .diagnose = transfer_diagnose};
