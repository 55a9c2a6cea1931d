/* The sender's side of the rendezvous protocol: the envelope goes ahead in an RTS, and the payload moves once
 * a receive has matched it. The receiver gets it directly where the channel can do that, and otherwise asks
 * for frames with a CTS. Call with the global lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

/* Each is false if the channel has no room. */
bool rendezvous_write_rts(struct transfer *transfer, struct peer *peer);
bool rendezvous_write_data_first(struct transfer *transfer, struct peer *peer);
