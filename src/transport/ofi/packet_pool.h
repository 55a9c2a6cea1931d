/* The buffers that messages are sent from and received into, registered where the provider needs that. The
 * transport keeps spare ones. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

static inline void *packet_start(struct ofi_packet *packet)
{
    return packet->borrowed ? packet->borrowed : packet->bytes;
}

static inline struct packet_header *packet_header(struct ofi_packet *packet)
{
    return (struct packet_header *)packet->bytes;
}

static inline struct ofi_packet *packet_of(struct ofi_operation *operation)
{
    return container_of(operation, struct ofi_packet, operation);
}

static inline struct ofi_packet *packet_of_replay(struct replay_packet *replay)
{
    return replay ? container_of(replay, struct ofi_packet, replay) : NULL;
}

/* An empty one with room for at least so many bytes, which are at most ZCOPY_LIMIT. */
struct ofi_packet *packet_take(struct ofi_transport *ofi, size_t bytes);
/* Returns the packet, or a smaller copy in its place if little of it is used. Nothing may point at it yet. */
struct ofi_packet *packet_shrink(struct ofi_transport *ofi, struct ofi_packet *packet);
void packet_give_back(struct ofi_transport *ofi, struct ofi_packet *packet);
void packet_give_back_all(struct ofi_transport *ofi, struct ofi_packet **list);

/* These two are for all packets, also those that were never given back. */
void packet_pool_deregister(struct packet_pool *pool);
void packet_pool_free(struct packet_pool *pool);
