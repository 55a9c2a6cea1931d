#include "core/engine/receive.h"

#include "base/tracepoint.h"
#include "core/engine/inflight.h"
#include "core/engine/payload_copy.h"
#include "core/engine/state.h"
#include "core/engine/unexpected.h"

static inline void store(struct transfer *transfer, const void *bytes, size_t length)
{
    MPI_Count offset = transfer->moved;
    const struct buffer *buffer = &transfer->buffer;
    transfer->moved += (MPI_Count)length;
    if (unlikely(transfer->moved > transfer->total))
        length = offset < transfer->total ? (size_t)(transfer->total - offset) : 0;
    if (likely(!transfer->sink && buffer->datatype->dense))
        payload_copy(buffer_start(buffer) + offset, bytes, length);
    else if (length && transfer->sink)
        transfer->sink(transfer, offset, bytes, length);
    else if (length)
        datatype_unpack(buffer->datatype, buffer->address, offset, bytes, length);
}

static void answer(const struct transfer *transfer, int error)
{
    peer_tell(transfer->envelope.peer,
              (struct frame){.kind = FRAME_FIN, .number = transfer->peer_number, .tag = error});
}

static inline void finish(struct transfer *transfer)
{
    bool truncated = transfer->length > transfer->total;
    if (unlikely(transfer->synchronous))
        answer(transfer, MPI_SUCCESS);
    transfer->request.bytes = truncated ? transfer->total : transfer->length;
    inflight_finish(transfer, truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

static inline void match(struct transfer *transfer, struct process *sender, const struct frame *frame)
{
    transfer->envelope.peer = sender;
    transfer->request.source = frame->source;
    transfer->request.tag = frame->tag;
    transfer->length = transfer->due = (MPI_Count)frame->length;
    transfer->peer_number = frame->number;
    transfer->synchronous = frame->flags & FRAME_SYNCHRONOUS;
}

/* With no lane, the channel has closed, and the transfer waits for the news of its sender's end. */
static void await_frames(struct transfer *transfer, struct lane *lane)
{
    inflight_add(transfer);
    transfer->stage = STAGE_ARRIVING;
    transfer->lane = lane;
    if (lane)
        lane->transfer = transfer;
}

void receive_continue(struct transfer *transfer, const void *payload, size_t bytes)
{
    store(transfer, payload, bytes);
    if (transfer->moved < transfer->due)
        return;
    transfer->lane->transfer = NULL;
    finish(transfer);
}

static void ask_for_frames(struct transfer *transfer)
{
    transfer->synchronous = false;
    await_frames(transfer, NULL);
    peer_tell(transfer->envelope.peer, (struct frame){.kind = FRAME_CTS,
                                                      .number = transfer->peer_number,
                                                      .source = (int32_t)transfer->number,
                                                      .length = (uint64_t)transfer->due});
}

static void await_channel(struct transfer *transfer, struct lane *lane)
{
    inflight_add(transfer);
    transfer->stage = STAGE_FETCHING;
    transfer->deferred_error = MPI_SUCCESS;
    transfer->lane = lane;
    lane->peer->fetches++;
}

static bool takes_bytes_directly(const struct transfer *transfer)
{
    return !transfer->sink && transfer->buffer.datatype->dense;
}

void *receive_place(struct lane *lane, size_t bytes)
{
    struct transfer *transfer = lane->transfer;
    trace_point(POINT_MID_RENDEZVOUS);
    if (!transfer || !takes_bytes_directly(transfer) || transfer->moved + (MPI_Count)bytes > transfer->total)
        return NULL;
    lane->transfer = NULL;
    lane->placed = transfer;
    await_channel(transfer, lane);
    return buffer_start(&transfer->buffer) + transfer->moved;
}

static void accept_offer(struct transfer *transfer, const struct frame *frame, const void *region)
{
    struct peer *peer = transfer->envelope.peer->peer;
    struct lane *lane = peer ? peer->inbound : NULL;
    enum get_result result = GET_REFUSED;
    trace_point(POINT_MID_RENDEZVOUS);
    transfer->synchronous = true;
    if (transfer->due > transfer->total)
        transfer->due = transfer->total;
    if (!transfer->due) {
        result = GET_DONE;
    } else if ((frame->flags & FRAME_REGISTERED) && lane && takes_bytes_directly(transfer)) {
        memcpy(&transfer->region, region, sizeof transfer->region);
        result =
            lane->channel->operations->get(lane->channel, &transfer->region, buffer_start(&transfer->buffer),
                                           (size_t)transfer->due, transfer);
    }
    if (result == GET_DONE)
        finish(transfer);
    else if (result == GET_REFUSED)
        ask_for_frames(transfer);
    else
        await_channel(transfer, lane);
}

void receive_fetched(struct transfer *transfer, bool succeeded)
{
    transfer->lane->peer->fetches--;
    transfer->lane = NULL;
    if (transfer->deferred_error) {
        if (transfer->synchronous)
            answer(transfer, transfer->deferred_error);
        inflight_finish(transfer, transfer->deferred_error);
    } else if (succeeded) {
        finish(transfer);
    } else if (transfer->synchronous) {
        ask_for_frames(transfer);
    } else {
        await_frames(transfer, NULL);
    }
}

void receive_hear_envelope(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    struct peer *peer = lane->peer;
    struct context *context = context_for_arrival(lane->peer->engine, frame->context);
    struct match_entry *entry = match_find_receive(&context->posted, frame->source, frame->tag);
    if (!entry) {
        unexpected_keep(context, lane, frame, payload, bytes);
        return;
    }
    struct transfer *transfer = container_of(entry, struct transfer, entry);
    match_remove(&context->posted, entry);
    match(transfer, peer->process, frame);
    if (unlikely(frame->kind == FRAME_RTS)) {
        accept_offer(transfer, frame, payload);
        return;
    }
    store(transfer, payload, bytes);
    peer_repay(peer, frame->length);
    if (unlikely(frame->flags & FRAME_ERROR))
        inflight_finish(transfer, (int)frame->number);
    else if (likely(bytes == frame->length))
        finish(transfer);
    else
        await_frames(transfer, lane);
}

bool receive_hear_begin(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    struct transfer *transfer = inflight_find(frame->number, lane->peer->process);
    if (!transfer || transfer->stage != STAGE_ARRIVING)
        return true;
    if (transfer->lane || frame->length != (uint64_t)transfer->due)
        return false;
    await_frames(transfer, lane);
    receive_continue(transfer, payload, bytes);
    return true;
}

void receive_hear_withdraw(struct peer *peer, const struct frame *frame)
{
    if (unexpected_hear_withdraw(peer, frame))
        return;
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(peer->engine, &cursor));)
        if (stage_is_of_receive(transfer->stage) && transfer->envelope.peer == peer->process &&
            transfer->peer_number == frame->number)
            receive_abandon(transfer, frame->tag);
}

static void take_message(struct transfer *transfer, struct unexpected *message)
{
    struct process *sender = message->sender;
    bool offered = message->frame.kind == FRAME_RTS;
    bool whole = !offered && message->arrived == message->frame.length;
    int error = message->error;
    if (unlikely(!whole) && !error)
        error = !process_is_live(sender) ? process_error(sender) : transfer->envelope.context->error;
    match(transfer, sender, &message->frame);
    if (unlikely(error)) {
        if (offered)
            answer(transfer, error);
        unexpected_free(message);
        inflight_finish(transfer, error);
    } else if (offered) {
        accept_offer(transfer, &message->frame, message->payload);
        unexpected_free(message);
    } else {
        struct lane *lane = message->lane;
        store(transfer, message->payload, message->arrived);
        unexpected_free(message);
        if (whole)
            finish(transfer);
        else
            await_frames(transfer, lane);
    }
}

static inline void post(struct transfer *transfer, const struct envelope *envelope)
{
    struct context *context = envelope->context;
    struct unexpected *message = unexpected_find(context, envelope->source, envelope->tag);
    if (message) {
        match_remove(&context->unexpected, &message->entry);
        take_message(transfer, message);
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

void transfer_receive(struct transfer *transfer, const struct envelope *envelope, const struct buffer *buffer)
{
    inflight_begin(transfer, envelope, buffer);
    transfer->sink = NULL;
    post(transfer, envelope);
}

void transfer_receive_into(struct transfer *transfer, const struct envelope *envelope, MPI_Count capacity,
                           void (*sink)(struct transfer *, MPI_Count offset, const void *bytes,
                                        size_t length))
{
    inflight_begin(transfer, envelope, &(struct buffer){NULL, capacity, datatype_predefined(MPI_BYTE)});
    transfer->sink = sink;
    post(transfer, envelope);
}

void transfer_receive_message(struct transfer *transfer, struct context *context, struct unexpected *message,
                              const struct buffer *buffer)
{
    inflight_begin(transfer, &(struct envelope){.context = context}, buffer);
    transfer->sink = NULL;
    unexpected_unclaim(message);
    take_message(transfer, message);
}

void receive_unpost(struct transfer *transfer)
{
    match_remove(&transfer->envelope.context->posted, &transfer->entry);
    transfer->request.source = transfer->envelope.source;
    transfer->synchronous = false;
    transfer->peer_number = 0;
    await_frames(transfer, NULL);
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
    if (transfer->stage == STAGE_FETCHING) {
        if (!transfer->deferred_error)
            transfer->deferred_error = error;
        return;
    }
    if (transfer->stage == STAGE_POSTED)
        receive_unpost(transfer);
    if (transfer->lane)
        transfer->lane->transfer = NULL;
    if (transfer->synchronous)
        answer(transfer, error);
    inflight_finish(transfer, error);
}
