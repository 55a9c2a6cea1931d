/* A small message goes at once, with its payload, while credit lasts. Any other is offered, and its payload
 * moves when a receive has matched it: fetched by the receiver where the channel can do that, else in frames.
 */
#include "core/engine/send.h"

#include "base/clock.h"
#include "base/tracepoint.h"
#include "core/engine/inflight.h"
#include "core/engine/payload_copy.h"
#include "core/engine/state.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

#define WITHDRAW_INTERVAL (100 * MICROSECOND)
/* Of a message with an attachment, so much is in the frame. That makes up for the headers, with which a power
 * of two would need one more of the kernel's pieces. */
enum { HEAD_BYTES = 1024 };
enum { STREAMED_LEAST = 512 };

static inline struct frame frame_for(enum frame_kind kind, const struct envelope *envelope, uint64_t length)
{
    return (struct frame){.kind = kind,
                          .source = envelope->source,
                          .tag = envelope->tag,
                          .context = envelope->context->id,
                          .length = length};
}

static inline bool suits_eager(const struct peer *peer, uint64_t length)
{
    return length <= (likely(peer->lane) ? peer->lane->channel->eager_limit : EAGER_LIMIT);
}

static inline bool has_credit(const struct peer *peer, uint64_t length)
{
    return peer->credit >= (int64_t)length + CREDIT_PER_MESSAGE;
}

static inline bool may_be_eager(const struct peer *peer, uint64_t length)
{
    return suits_eager(peer, length) && has_credit(peer, length);
}

bool transfer_lacks_credit(const struct envelope *envelope, const struct buffer *buffer)
{
    uint64_t length = (uint64_t)(buffer->count * buffer->datatype->size);
    const struct peer *peer = envelope->peer->peer;
    return peer && suits_eager(peer, length) && !has_credit(peer, length);
}

static inline void fill(const struct peer *peer, const struct frame_space *space, const void *bytes)
{
    if (unlikely(space->payload_bytes >= STREAMED_LEAST) && peer->lane->channel->is_far)
        payload_copy_nontemporal(space->payload, bytes, space->payload_bytes);
    else
        payload_copy(space->payload, bytes, space->payload_bytes);
}

bool transfer_send_now(const struct envelope *envelope, const void *bytes, size_t length)
{
    /* A process that has ended has no peer, or one with no lane. */
    struct peer *peer = envelope->peer->peer;
    if (unlikely(!peer || !peer->lane))
        return false;
    bool may_hold_frames = peer->lane->channel->operations->flush != NULL;
    struct frame_space space;
    if (unlikely(may_hold_frames || peer->queue || envelope->context->error || !may_be_eager(peer, length) ||
                 !peer_reserve(peer, length, &space) || space.payload_bytes != length))
        return false;
    peer->credit -= (int64_t)length + CREDIT_PER_MESSAGE;
    fill(peer, &space, bytes);
    peer_write_header(peer, &space, frame_for(FRAME_EAGER, envelope, length));
    peer->lane->channel->operations->commit(peer->lane->channel);
    return true;
}

void transfer_send_error(const struct envelope *envelope, int error)
{
    if (envelope->context->error || !process_is_live(envelope->peer))
        return;
    struct frame frame = frame_for(FRAME_EAGER, envelope, 0);
    frame.flags = FRAME_ERROR;
    frame.number = (uint32_t)error;
    peer_of(envelope->peer)->credit -= CREDIT_PER_MESSAGE;
    peer_tell(envelope->peer, frame);
}

static bool write_piece(struct transfer *transfer, struct peer *peer, struct frame frame)
{
    struct frame_space space;
    const struct buffer *buffer = &transfer->buffer;
    if (!peer_reserve(peer, (size_t)(transfer->due - transfer->moved), &space))
        return false;
    if (buffer->datatype->dense)
        fill(peer, &space, buffer_start(buffer) + transfer->moved);
    else if (space.payload_bytes)
        datatype_pack(buffer->datatype, buffer->address, transfer->moved, space.payload, space.payload_bytes);
    transfer->moved += (MPI_Count)space.payload_bytes;
    peer_commit(peer, &space, frame);
    return true;
}

/* Not a synchronous message, whose answer could come before the channel has let go of the buffer. */
static bool suits_attachment(const struct transfer *transfer, const struct peer *peer)
{
    uint32_t least = peer->lane ? peer->lane->channel->zcopy_threshold : 0;
    return least && transfer->total >= least && transfer->buffer.datatype->dense && !transfer->synchronous;
}

static bool write_attached(struct transfer *transfer, struct peer *peer, struct frame frame)
{
    struct frame_space space;
    const char *bytes = buffer_start(&transfer->buffer);
    if (!peer_reserve(peer, HEAD_BYTES, &space))
        return false;
    memcpy(space.payload, bytes, HEAD_BYTES);
    peer_attach(peer, &space, frame, bytes + HEAD_BYTES, (size_t)transfer->total - HEAD_BYTES,
                &transfer->region);
    transfer->lane = peer->lane;
    transfer->moved = transfer->total;
    return true;
}

static bool begin_eager(struct transfer *transfer, struct peer *peer)
{
    struct frame frame = frame_for(FRAME_EAGER, &transfer->envelope, (uint64_t)transfer->total);
    frame.flags = transfer->synchronous ? FRAME_SYNCHRONOUS : 0;
    frame.number = transfer->number;
    transfer->due = transfer->total;
    if (!(suits_attachment(transfer, peer) ? write_attached : write_piece)(transfer, peer, frame))
        return false;
    peer->credit -= transfer->total + CREDIT_PER_MESSAGE;
    transfer->stage = STAGE_EAGER;
    if (transfer->lane)
        trace_point(POINT_MID_RENDEZVOUS);
    return true;
}

static bool offer(struct transfer *transfer, struct peer *peer)
{
    struct frame_space space;
    if (!peer_reserve(peer, sizeof transfer->region, &space))
        return false;
    struct channel *channel = peer->lane->channel;
    struct frame frame = frame_for(FRAME_RTS, &transfer->envelope, (uint64_t)transfer->total);
    if (transfer->total && transfer->buffer.datatype->dense && channel->operations->register_buffer &&
        channel->operations->register_buffer(channel, buffer_start(&transfer->buffer),
                                             (size_t)transfer->total, &transfer->region)) {
        transfer->lane = peer->lane;
        frame.flags = FRAME_REGISTERED;
    } else {
        transfer->region = (struct region){0};
    }
    inflight_add(transfer);
    frame.number = transfer->number;
    memcpy(space.payload, &transfer->region, sizeof transfer->region);
    peer_commit(peer, &space, frame);
    transfer->due = 0;
    transfer->stage = STAGE_AWAITING;
    return true;
}

static bool begin_stream(struct transfer *transfer, struct peer *peer)
{
    struct frame frame = {
        .kind = FRAME_DATA_FIRST, .number = transfer->peer_number, .length = (uint64_t)transfer->due};
    if (!write_piece(transfer, peer, frame))
        return false;
    transfer->stage = STAGE_STREAMING;
    return true;
}

static bool write_send(struct outgoing *outgoing, struct peer *peer)
{
    struct transfer *transfer = container_of(outgoing, struct transfer, outgoing);
    if (transfer->stage == STAGE_QUEUED &&
        !(may_be_eager(peer, (uint64_t)transfer->total) ? begin_eager(transfer, peer)
                                                        : offer(transfer, peer)))
        return false;
    if (transfer->stage == STAGE_ACCEPTED && !begin_stream(transfer, peer))
        return false;
    while (transfer->moved < transfer->due)
        if (!write_piece(transfer, peer, (struct frame){.kind = FRAME_DATA}))
            return false;
    if (transfer->stage != STAGE_EAGER)
        return true;
    send_withdraw(transfer, false);
    return !transfer->lane;
}

static void send_has_left(struct outgoing *outgoing)
{
    struct transfer *transfer = container_of(outgoing, struct transfer, outgoing);
    transfer->lane = NULL;
    inflight_finish(transfer, MPI_SUCCESS);
}

/* A send must not complete while its bytes would die with this process. The channel is not pushed here, so
 * that the sends of a burst can share a packet; the poll that completes them pushes it. */
static void finish_when_sent(struct transfer *transfer, struct peer *peer)
{
    if (likely(!peer_has_unsent(peer))) {
        inflight_finish(transfer, MPI_SUCCESS);
        return;
    }
    inflight_add(transfer);
    transfer->stage = STAGE_UNSENT;
    transfer->lane = peer->lane;
    transfer->outgoing.written = send_has_left;
    peer_await_sent(peer, &transfer->outgoing);
}

static void send_written(struct outgoing *outgoing)
{
    struct transfer *transfer = container_of(outgoing, struct transfer, outgoing);
    struct peer *peer = transfer->envelope.peer->peer;
    if (transfer->stage == STAGE_STREAMING || (transfer->stage == STAGE_EAGER && !transfer->synchronous)) {
        finish_when_sent(transfer, peer);
        return;
    }
    peer_push(peer);
    peer->answers_awaited++;
    if (transfer->stage == STAGE_AWAITING)
        trace_point(POINT_MID_RENDEZVOUS);
    transfer->stage = STAGE_AWAITING;
}

static void dispatch(struct transfer *transfer, struct peer *peer)
{
    if (peer_is_clear(peer) && write_send(&transfer->outgoing, peer)) {
        send_written(&transfer->outgoing);
        return;
    }
    inflight_add(transfer);
    transfer->outgoing.write = write_send;
    transfer->outgoing.written = send_written;
    peer_enqueue(peer, &transfer->outgoing);
}

void transfer_send(struct transfer *transfer, const struct envelope *envelope, const struct buffer *buffer,
                   bool synchronous)
{
    inflight_begin(transfer, envelope, buffer);
    transfer->synchronous = synchronous;
    transfer->stage = STAGE_QUEUED;
    if (unlikely(envelope->context->error)) {
        inflight_finish(transfer, envelope->context->error);
    } else if (unlikely(!process_is_live(envelope->peer))) {
        inflight_finish(transfer, process_error(envelope->peer));
    } else {
        if (synchronous)
            inflight_add(transfer);
        dispatch(transfer, peer_of(envelope->peer));
    }
}

void send_withdraw(struct transfer *transfer, bool get_done)
{
    if (!transfer->lane)
        return;
    if (transfer->stage == STAGE_UNSENT) {
        peer_stop_awaiting_sent(transfer->lane, &transfer->outgoing);
        transfer->lane = NULL;
        return;
    }
    struct channel *channel = transfer->lane->channel;
    if (channel->operations->deregister_buffer(channel, &transfer->region, get_done))
        transfer->lane = NULL;
}

void send_hear_accept(struct peer *peer, const struct frame *frame)
{
    struct transfer *transfer = inflight_find(frame->number, peer->process);
    if (!transfer || transfer->stage != STAGE_AWAITING)
        return;
    send_withdraw(transfer, true);
    transfer->peer_number = (uint32_t)frame->source;
    transfer->due = frame->length < (uint64_t)transfer->total ? (MPI_Count)frame->length : transfer->total;
    transfer->stage = STAGE_ACCEPTED;
    dispatch(transfer, peer);
}

int send_explain_refusal(const struct transfer *transfer)
{
    int error = process_table_loss(transfer_engine(transfer)) ? process_table_loss(transfer_engine(transfer))
                                                              : MPI_ERR_OTHER;
    return error_detail(error, "%s has freed the communicator without receiving the message",
                        process_name(transfer->envelope.peer));
}

static void finish_cancelled(struct transfer *transfer)
{
    transfer->request.cancelled = true;
    inflight_finish(transfer, MPI_SUCCESS);
}

void send_hear_done(struct peer *peer, const struct frame *frame)
{
    struct transfer *transfer = inflight_find(frame->number, peer->process);
    if (!transfer || stage_is_of_receive(transfer->stage))
        return;
    if (transfer->stage != STAGE_AWAITING) {
        /* A synchronous message was dropped before all of it had arrived. */
        send_abandon(transfer, frame->tag ? frame->tag : send_explain_refusal(transfer), false);
        return;
    }
    send_withdraw(transfer, true);
    if (frame->flags & FRAME_CANCELLED)
        finish_cancelled(transfer);
    else if (!(frame->flags & FRAME_REFUSED))
        inflight_finish(transfer, frame->tag);
    else if (transfer->cancellable)
        transfer->stage = STAGE_REFUSED;
    else
        inflight_finish(transfer, send_explain_refusal(transfer));
}

void send_cancel(struct transfer *transfer)
{
    struct frame frame = frame_for(FRAME_CANCEL, &transfer->envelope, 0);
    frame.number = transfer->number;
    if (transfer->stage == STAGE_QUEUED)
        peer_dequeue(transfer->envelope.peer->peer, &transfer->outgoing);
    if (transfer->stage == STAGE_QUEUED || transfer->stage == STAGE_REFUSED)
        finish_cancelled(transfer);
    else if (transfer->stage == STAGE_AWAITING || (transfer->stage == STAGE_EAGER && transfer->synchronous))
        peer_tell(transfer->envelope.peer, frame);
}

static void finish_withdrawn(struct timer *timer)
{
    struct engine *engine = container_of(timer, struct engine, withdraw_timer);
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(engine, &cursor));) {
        if (transfer->stage != STAGE_WITHDRAWING)
            continue;
        send_withdraw(transfer, false);
        if (transfer->lane)
            progress_start_timer(&engine->progress, timer, WITHDRAW_INTERVAL);
        else
            inflight_finish(transfer, transfer->deferred_error);
    }
}

static void finish_when_withdrawn(struct transfer *transfer, int error)
{
    struct engine *engine = transfer_engine(transfer);
    engine->withdraw_timer.expire = finish_withdrawn;
    transfer->stage = STAGE_WITHDRAWING;
    transfer->deferred_error = error;
    progress_start_timer(&engine->progress, &engine->withdraw_timer, WITHDRAW_INTERVAL);
}

void send_abandon(struct transfer *transfer, int error, bool tell)
{
    struct peer *peer = transfer->envelope.peer->peer;
    enum stage stage = transfer->stage;
    if (stage == STAGE_WITHDRAWING)
        return;
    send_withdraw(transfer, false);
    if (stage == STAGE_QUEUED || stage == STAGE_ACCEPTED)
        peer_dequeue(peer, &transfer->outgoing);
    if (stage == STAGE_EAGER || stage == STAGE_STREAMING)
        peer_break_off(peer, &transfer->outgoing, error);
    if (tell && (stage == STAGE_AWAITING || stage == STAGE_ACCEPTED))
        peer_tell(transfer->envelope.peer, (struct frame){.kind = FRAME_WITHDRAW,
                                                          .number = transfer->number,
                                                          .tag = error,
                                                          .context = transfer->envelope.context->id});
    if (transfer->lane)
        finish_when_withdrawn(transfer, error);
    else
        inflight_finish(transfer, error);
}
