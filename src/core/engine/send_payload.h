/* What the eager and the rendezvous protocol share: writing a send's envelope and payload into frames. Call
 * with the global lock held. */
#pragma once

#include "core/datatype/pack.h"
#include "core/engine/payload_memcpy.h"
#include "core/engine/peer.h"
#include "core/engine/transfer.h"

enum { MIN_NONTEMPORAL_BYTES = 512 };

static inline struct frame send_envelope_frame(enum frame_kind kind, const struct envelope *envelope,
                                               uint64_t length)
{
    return (struct frame){.kind = kind,
                          .source = envelope->source,
                          .tag = envelope->tag,
                          .context = envelope->context->id,
                          .length = length};
}

static inline void send_fill_payload(const struct peer *peer, const struct frame_space *space,
                                     const void *bytes)
{
    if (unlikely(space->payload_bytes >= MIN_NONTEMPORAL_BYTES) && peer->lane->channel->prefers_nontemporal)
        payload_copy_nontemporal(space->payload, bytes, space->payload_bytes);
    else
        payload_copy(space->payload, bytes, space->payload_bytes);
}

/* Writes the frame with as many of the next bytes as the channel takes. False if it has no room. */
static inline bool send_write_fragment(struct transfer *transfer, struct peer *peer, struct frame frame)
{
    struct frame_space space;
    const struct buffer *buffer = &transfer->buffer;
    if (!peer_reserve(peer, (size_t)(transfer->bytes_to_move - transfer->bytes_moved), &space))
        return false;
    if (buffer->datatype->dense)
        send_fill_payload(peer, &space, buffer_start(buffer) + transfer->bytes_moved);
    else if (space.payload_bytes)
        datatype_pack(buffer->datatype, buffer->address, transfer->bytes_moved, space.payload,
                      space.payload_bytes);
    transfer->bytes_moved += (MPI_Count)space.payload_bytes;
    peer_commit(peer, &space, frame);
    return true;
}
