#include "core/engine/send_eager.h"

#include "base/tracepoint.h"
#include "core/engine/control_frame.h"
#include "core/engine/inflight.h"
#include "core/engine/send_payload.h"

/* Of a zero-copy message, so much is copied into the frame. That makes up for the headers, with which a power
 * of two would need one more of the kernel's segments. */
enum { ZCOPY_HEAD_BYTES = 1024 };

bool eager_send_now(const struct envelope *envelope, const void *bytes, size_t length)
{
    if (unlikely(envelope->context->verifier))
        return false;
    /* A process that has terminated has no peer, or one with no lane. */
    struct peer *peer = envelope->peer->peer;
    if (unlikely(!peer || !peer->lane))
        return false;
    /* Over a channel that may hold the frame back, the send needs a transfer that waits for the flush. */
    if (unlikely(peer->lane->channel->operations->flush))
        return false;
    if (unlikely(peer->queue || envelope->context->error || !eager_is_possible(peer, length)))
        return false;
    struct frame_space space;
    if (unlikely(!peer_reserve(peer, length, &space) || space.payload_bytes != length))
        return false;
    peer->credit -= (int64_t)length + CREDIT_PER_MESSAGE;
    send_fill_payload(peer, &space, bytes);
    peer_write_header(peer, &space, send_envelope_frame(FRAME_EAGER, envelope, length));
    peer->lane->channel->operations->commit(peer->lane->channel);
    return true;
}

void eager_send_error(const struct envelope *envelope, int error)
{
    if (envelope->context->error || !process_is_live(envelope->peer))
        return;
    struct frame frame = send_envelope_frame(FRAME_EAGER, envelope, 0);
    frame.flags = FRAME_ERROR;
    frame.message_error = error;
    peer_of(envelope->peer)->credit -= CREDIT_PER_MESSAGE;
    control_frame_send(envelope->peer, frame);
}

static bool suits_zcopy(const struct transfer *transfer, const struct peer *peer)
{
    uint32_t threshold = peer->lane ? peer->lane->channel->zcopy_threshold : 0;
    bool is_long_enough = threshold && transfer->buffer_bytes >= threshold;
    return is_long_enough && transfer->buffer.datatype->dense;
}

static bool write_zcopy(struct transfer *transfer, struct peer *peer, struct frame frame)
{
    struct frame_space space;
    const char *bytes = buffer_start(&transfer->buffer);
    if (!peer_reserve(peer, ZCOPY_HEAD_BYTES, &space))
        return false;
    memcpy(space.payload, bytes, ZCOPY_HEAD_BYTES);
    peer_commit_zcopy(peer, &space, frame, bytes + ZCOPY_HEAD_BYTES,
                      (size_t)transfer->buffer_bytes - ZCOPY_HEAD_BYTES, &transfer->region);
    transfer->lane = peer->lane;
    transfer->bytes_moved = transfer->buffer_bytes;
    return true;
}

bool eager_write_first_frame(struct transfer *transfer, struct peer *peer)
{
    struct frame frame =
        send_envelope_frame(FRAME_EAGER, &transfer->envelope, (uint64_t)transfer->buffer_bytes);
    frame.flags = transfer->synchronous ? FRAME_SYNCHRONOUS : 0;
    frame.send_id = transfer->id;
    transfer->bytes_to_move = transfer->buffer_bytes;
    bool is_zcopy = suits_zcopy(transfer, peer);
    bool is_written =
        is_zcopy ? write_zcopy(transfer, peer, frame) : send_write_fragment(transfer, peer, frame);
    if (!is_written)
        return false;
    peer->credit -= transfer->buffer_bytes + CREDIT_PER_MESSAGE;
    transfer->stage = STAGE_WRITING_EAGER;
    if (is_zcopy)
        trace_point(POINT_MID_RENDEZVOUS);
    return true;
}

bool eager_can_replace_copy(const struct envelope *envelope, uint64_t length)
{
    struct peer *peer = envelope->peer->peer;
    if (envelope->context->verifier || envelope->context->error || !peer || !peer->lane || peer->queue)
        return false;
    struct channel *channel = peer->lane->channel;
    if (!channel->operations->room || !eager_has_credit(peer, length))
        return false;
    /* What does not fit would wait for this process to poll, whereas a rendezvous does not. */
    return eager_is_within_limit(peer, length) ||
           (length <= CHANNEL_MAX_EAGER_LIMIT && length <= channel->operations->room(channel));
}

void eager_write_what_fits(struct transfer *transfer, struct peer *peer)
{
    bool has_room = eager_write_first_frame(transfer, peer);
    while (has_room && transfer->bytes_moved < transfer->bytes_to_move)
        has_room = send_write_fragment(transfer, peer, (struct frame){.kind = FRAME_DATA});
}
