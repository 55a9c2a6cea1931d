#include "core/engine/receive.h"

#include "base/tracepoint.h"
#include "core/datatype/pack.h"
#include "core/engine/control_frame.h"
#include "core/engine/engine_state.h"
#include "core/engine/inflight.h"
#include "core/engine/payload_memcpy.h"
#include "core/engine/unexpected_message.h"

/* What does not fit in the buffer is dropped. */
static inline void store_payload(struct transfer *transfer, const void *bytes, size_t length)
{
    MPI_Count offset = transfer->bytes_moved;
    const struct buffer *buffer = &transfer->buffer;
    transfer->bytes_moved += (MPI_Count)length;
    if (unlikely(transfer->bytes_moved > transfer->buffer_bytes))
        length = offset < transfer->buffer_bytes ? (size_t)(transfer->buffer_bytes - offset) : 0;
    if (likely(!transfer->sink && buffer->datatype->dense))
        payload_copy(buffer_start(buffer) + offset, bytes, length);
    else if (length && transfer->sink)
        transfer->sink(transfer, offset, bytes, length);
    else if (length)
        datatype_unpack(buffer->datatype, buffer->address, offset, bytes, length);
}

static inline uint64_t type_digest(const struct transfer *transfer)
{
    const struct send_verifier *verifier = transfer->envelope.context->verifier;
    if (likely(!verifier) || transfer->length > transfer->buffer_bytes)
        return 0;
    return verifier->digest(transfer->buffer.datatype, transfer->length);
}

static void send_fin(const struct transfer *transfer, int error)
{
    struct frame fin = {.kind = FRAME_FIN,
                        .send_id = transfer->remote_id,
                        .fin = {.error = error, .type_digest = error ? 0 : type_digest(transfer)}};
    control_frame_send(transfer->envelope.peer, fin);
}

static inline void finish(struct transfer *transfer)
{
    bool truncated = transfer->length > transfer->buffer_bytes;
    if (unlikely(transfer->synchronous))
        send_fin(transfer, MPI_SUCCESS);
    transfer->request.bytes = truncated ? transfer->buffer_bytes : transfer->length;
    inflight_finish(transfer, truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

static inline void note_match(struct transfer *transfer, struct process *sender, const struct frame *frame)
{
    transfer->envelope.peer = sender;
    transfer->request.source = frame->source;
    transfer->request.tag = frame->tag;
    transfer->length = (MPI_Count)frame->length;
    transfer->bytes_to_move = transfer->length;
    transfer->remote_id = frame->send_id;
    transfer->synchronous = frame->flags & FRAME_SYNCHRONOUS;
}

/* The lane is NULL until DATA_FIRST shows on which the payload comes. It is also NULL when the channel has
 * closed; then the sender's termination will fail the receive. */
static void await_data(struct transfer *transfer, struct lane *lane)
{
    inflight_add(transfer);
    transfer->stage = STAGE_AWAITING_DATA;
    transfer->lane = lane;
    if (lane)
        lane->transfer = transfer;
}

/* Eager payloads, and those of a rendezvous that come in frames */

void receive_on_data(struct transfer *transfer, const void *payload, size_t bytes)
{
    store_payload(transfer, payload, bytes);
    if (transfer->bytes_moved < transfer->bytes_to_move)
        return;
    transfer->lane->transfer = NULL;
    finish(transfer);
}

static void await_direct_copy(struct transfer *transfer, struct lane *lane)
{
    inflight_add(transfer);
    transfer->stage = STAGE_DIRECT_COPY;
    transfer->deferred_error = MPI_SUCCESS;
    transfer->lane = lane;
    lane->peer->direct_copies++;
}

static bool takes_bytes_directly(const struct transfer *transfer)
{
    return !transfer->sink && transfer->buffer.datatype->dense;
}

void *receive_place_zcopy(struct lane *lane, size_t bytes)
{
    struct transfer *transfer = lane->transfer;
    trace_point(POINT_MID_RENDEZVOUS);
    if (!transfer || !takes_bytes_directly(transfer) ||
        transfer->bytes_moved + (MPI_Count)bytes > transfer->buffer_bytes)
        return NULL;
    lane->transfer = NULL;
    lane->zcopy_receive = transfer;
    await_direct_copy(transfer, lane);
    return buffer_start(&transfer->buffer) + transfer->bytes_moved;
}

/* Rendezvous */

/* The CTS is the answer that the sender waits for, so no FIN follows. */
static void send_cts(struct transfer *transfer)
{
    transfer->synchronous = false;
    await_data(transfer, NULL);
    control_frame_send(transfer->envelope.peer, (struct frame){.kind = FRAME_CTS,
                                                               .send_id = transfer->remote_id,
                                                               .cts.receive_id = transfer->id,
                                                               .cts.type_digest = type_digest(transfer),
                                                               .length = (uint64_t)transfer->bytes_to_move});
}

static enum get_result start_get(struct transfer *transfer, struct lane *lane, const struct frame *rts,
                                 const void *region)
{
    if (!transfer->bytes_to_move)
        return GET_DONE;
    if (!(rts->flags & FRAME_REGISTERED) || !lane || !takes_bytes_directly(transfer))
        return GET_REFUSED;
    memcpy(&transfer->region, region, sizeof transfer->region);
    return lane->channel->operations->get(lane->channel, &transfer->region, buffer_start(&transfer->buffer),
                                          (size_t)transfer->bytes_to_move, transfer);
}

static void on_rts_matched(struct transfer *transfer, const struct frame *rts, const void *region)
{
    struct peer *peer = transfer->envelope.peer->peer;
    struct lane *lane = peer ? peer->rts_lane : NULL;
    trace_point(POINT_MID_RENDEZVOUS);
    transfer->synchronous = true;
    if (transfer->bytes_to_move > transfer->buffer_bytes)
        transfer->bytes_to_move = transfer->buffer_bytes;
    enum get_result result = start_get(transfer, lane, rts, region);
    if (result == GET_DONE)
        finish(transfer);
    else if (result == GET_REFUSED)
        send_cts(transfer);
    else
        await_direct_copy(transfer, lane);
}

void receive_on_direct_copy_done(struct transfer *transfer, bool succeeded)
{
    transfer->lane->peer->direct_copies--;
    transfer->lane = NULL;
    if (transfer->deferred_error) {
        if (transfer->synchronous)
            send_fin(transfer, transfer->deferred_error);
        inflight_finish(transfer, transfer->deferred_error);
    } else if (succeeded) {
        finish(transfer);
    } else if (!transfer->bytes_moved) {
        send_cts(transfer); /* a get has failed; a zero-copy payload would have had a head */
    } else {
        /* The channel has closed in the middle of a zero-copy payload. */
        await_data(transfer, NULL);
    }
}

bool receive_on_data_first(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    struct transfer *transfer = inflight_find(frame->data_first.receive_id, lane->peer->process);
    if (!transfer || transfer->stage != STAGE_AWAITING_DATA)
        return true;
    if (transfer->lane || frame->length != (uint64_t)transfer->bytes_to_move)
        return false;
    await_data(transfer, lane);
    receive_on_data(transfer, payload, bytes);
    return true;
}

void receive_on_rts_abort(struct peer *peer, const struct frame *frame)
{
    INFLIGHT_FOREACH (peer->engine, transfer) {
        bool is_from_peer = stage_is_of_receive(transfer->stage) && transfer->envelope.peer == peer->process;
        if (is_from_peer && transfer->remote_id == frame->send_id)
            receive_abandon(transfer, frame->rts_abort.error);
    }
}

/* Matching */

static __attribute__((noinline)) void receive_any_envelope(struct context *context, struct lane *lane,
                                                           const struct frame *frame, const void *payload,
                                                           size_t bytes)
{
    struct peer *peer = lane->peer;
    struct match_entry *entry = match_find_receive(&context->posted, frame->source, frame->tag);
    if (!entry) {
        unexpected_keep(context, lane, frame, payload, bytes);
        return;
    }
    struct transfer *transfer = container_of(entry, struct transfer, entry);
    match_remove(&context->posted, entry);
    note_match(transfer, peer->process, frame);
    if (unlikely(frame->kind == FRAME_RTS)) {
        on_rts_matched(transfer, frame, payload);
        return;
    }
    store_payload(transfer, payload, bytes);
    peer_return_credit(peer, frame->length);
    if (unlikely(frame->flags & FRAME_ERROR))
        inflight_finish(transfer, frame->message_error);
    else if (likely(bytes == frame->length))
        finish(transfer);
    else
        await_data(transfer, lane);
}

/* A whole message of a standard send, which the oldest receive accepts and can take as it is. */
static inline bool is_plain_match(const struct transfer *oldest, const struct frame *frame, size_t bytes)
{
    return match_accepts(oldest->entry.source, oldest->entry.tag, frame->source, frame->tag) &&
           frame->kind == FRAME_EAGER && !frame->flags && bytes == frame->length &&
           (MPI_Count)bytes <= oldest->buffer_bytes && takes_bytes_directly(oldest);
}

void receive_on_envelope(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    struct peer *peer = lane->peer;
    struct context *context = context_for_arrival(peer->engine, frame->context);
    struct match_entry *oldest = context->posted.head;
    struct transfer *transfer = oldest ? container_of(oldest, struct transfer, entry) : NULL;
    if (unlikely(!transfer || !is_plain_match(transfer, frame, bytes))) {
        receive_any_envelope(context, lane, frame, payload, bytes);
        return;
    }
    lane->channel->expects_frame = oldest->next && oldest->next->source == frame->source;
    transfer->envelope.peer = peer->process;
    transfer->request.source = frame->source;
    transfer->request.tag = frame->tag;
    transfer->length = (MPI_Count)bytes;
    transfer->request.bytes = (MPI_Count)bytes;
    payload_copy(buffer_start(&transfer->buffer), payload, bytes);
    match_remove(&context->posted, oldest);
    peer_return_credit(peer, bytes);
    inflight_finish(transfer, MPI_SUCCESS);
}

void receive_unexpected(struct transfer *transfer, struct unexpected *message)
{
    struct process *sender = message->sender;
    bool is_rts = message->frame.kind == FRAME_RTS;
    bool is_whole = !is_rts && message->arrived == message->frame.length;
    int error = message->error;
    /* A message that has arrived whole outlives its sender and its context. The rest of another never comes.
     */
    if (unlikely(!is_whole) && !error)
        error = process_is_live(sender) ? transfer->envelope.context->error : process_error(sender);
    note_match(transfer, sender, &message->frame);
    if (unlikely(error)) {
        if (is_rts)
            send_fin(transfer, error);
        unexpected_free(message);
        inflight_finish(transfer, error);
    } else if (is_rts) {
        on_rts_matched(transfer, &message->frame, message->payload);
        unexpected_free(message);
    } else {
        struct lane *lane = message->lane;
        store_payload(transfer, message->payload, message->arrived);
        unexpected_free(message);
        if (is_whole)
            finish(transfer);
        else
            await_data(transfer, lane);
    }
}

void receive_start(struct transfer *transfer)
{
    const struct envelope *envelope = &transfer->envelope;
    struct context *context = envelope->context;
    struct unexpected *message = unexpected_find(context, envelope->source, envelope->tag);
    if (message) {
        match_remove(&context->unexpected, &message->entry);
        receive_unexpected(transfer, message);
    } else if (unlikely(context->error)) {
        inflight_finish(transfer, context->error);
    } else if (envelope->peer && unlikely(!process_is_live(envelope->peer))) {
        transfer->request.source = envelope->source;
        inflight_finish(transfer, process_error(envelope->peer));
    } else {
        transfer->stage = STAGE_POSTED;
        transfer->entry.source = envelope->source;
        transfer->entry.tag = envelope->tag;
        match_append(&context->posted, &transfer->entry);
    }
}

void receive_store_whole(struct transfer *transfer, const void *payload, size_t bytes)
{
    transfer->length = (MPI_Count)bytes;
    store_payload(transfer, payload, bytes);
}

void receive_finish_posted(struct transfer *transfer)
{
    match_remove(&transfer->envelope.context->posted, &transfer->entry);
    transfer->synchronous = false;
    finish(transfer);
}

/* Cancellation and failure */

void receive_unpost(struct transfer *transfer)
{
    match_remove(&transfer->envelope.context->posted, &transfer->entry);
    transfer->request.source = transfer->envelope.source;
    transfer->synchronous = false;
    transfer->remote_id = 0;
    await_data(transfer, NULL);
}

void receive_cancel(struct transfer *transfer)
{
    if (transfer->stage != STAGE_POSTED)
        return;
    match_remove(&transfer->envelope.context->posted, &transfer->entry);
    transfer->request.cancelled = true;
    inflight_finish(transfer, MPI_SUCCESS);
}

void receive_abandon(struct transfer *transfer, int error)
{
    if (transfer->stage == STAGE_DIRECT_COPY) {
        /* The channel still writes into the buffer. */
        if (!transfer->deferred_error)
            transfer->deferred_error = error;
        return;
    }
    if (transfer->stage == STAGE_POSTED)
        receive_unpost(transfer);
    if (transfer->lane)
        transfer->lane->transfer = NULL;
    if (transfer->synchronous)
        send_fin(transfer, error);
    inflight_finish(transfer, error);
}
