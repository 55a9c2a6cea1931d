/* The buffers that messages are sent from and received into. The transport keeps spare ones. Calls come from
 * one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

static inline void *packet_start(struct ofi_packet *packet)
{
    return packet->zcopy_payload ? packet->zcopy_payload : packet->bytes;
}

struct ofi_packet *packet_take(struct ofi_connection *connection,
                               void (*complete)(struct ofi_operation *, size_t bytes, bool succeeded));
void packet_give_back(struct ofi_transport *ofi, struct ofi_packet **list, struct ofi_packet *packet);
void packet_give_back_all(struct ofi_transport *ofi, struct ofi_packet **list);
/* Room for any zero-copy payload. */
void *packet_take_bounce_buffer(struct ofi_transport *ofi);
/* Takes NULL too. */
void packet_give_back_bounce_buffer(struct ofi_transport *ofi, void *bounce_buffer);
void packet_free_spares(struct ofi_transport *ofi);
