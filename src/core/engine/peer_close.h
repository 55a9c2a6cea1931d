/* Closes the channels to a peer: because one has broken or the peer has terminated, or by an exchange of
 * FRAME_DISCONNECT. Call with the global lock held. */
#pragma once

#include "core/engine/peer.h"

void peer_close_lane(struct lane *lane);
/* Stops sending, for good. Transfers stay in the queue until they are failed. */
void peer_mark_lost(struct peer *peer);
/* The same, and closes every lane. */
void peer_close(struct peer *peer);

void peer_send_disconnect(struct peer *peer);
void peer_on_disconnect(struct lane *lane);
/* Closes the lanes on which both sides have disconnected. They must be flushed. */
void peer_close_disconnected_lanes(struct peer *peer);
