#include "core/engine/send_rendezvous.h"

#include "core/engine/inflight.h"
#include "core/engine/send_payload.h"

static bool register_buffer(struct transfer *transfer, struct channel *channel)
{
    if (!transfer->buffer_bytes || !transfer->buffer.datatype->dense || !channel->operations->register_buffer)
        return false;
    return channel->operations->register_buffer(channel, buffer_start(&transfer->buffer),
                                                (size_t)transfer->buffer_bytes, &transfer->region);
}

bool rendezvous_write_rts(struct transfer *transfer, struct peer *peer)
{
    struct frame_space space;
    if (!peer_reserve(peer, sizeof transfer->region, &space))
        return false;
    struct frame frame =
        send_envelope_frame(FRAME_RTS, &transfer->envelope, (uint64_t)transfer->buffer_bytes);
    if (register_buffer(transfer, peer->lane->channel)) {
        transfer->lane = peer->lane;
        frame.flags = FRAME_REGISTERED;
    } else {
        transfer->region = (struct channel_region){0};
    }
    inflight_add(transfer);
    frame.send_id = transfer->id;
    memcpy(space.payload, &transfer->region, sizeof transfer->region);
    peer_commit(peer, &space, frame);
    transfer->bytes_to_move = 0;
    transfer->stage = STAGE_AWAITING_MATCH;
    return true;
}

bool rendezvous_write_data_first(struct transfer *transfer, struct peer *peer)
{
    struct frame frame = {
        .kind = FRAME_DATA_FIRST,
        .data_first = {.receive_id = transfer->remote_id, .source = transfer->envelope.source},
        .length = (uint64_t)transfer->bytes_to_move};
    if (!send_write_fragment(transfer, peer, frame))
        return false;
    transfer->stage = STAGE_WRITING_DATA;
    return true;
}
