/* Takes a receive through its stages (inflight.h), by the protocol that the sender has chosen. Call with the
 * global lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

/* Takes the oldest unexpected message that matches, or else posts the receive. */
void receive_start(struct transfer *transfer);
/* Takes this message, which is in no queue, and frees it. */
void receive_unexpected(struct transfer *transfer, struct unexpected *message);

/* FRAME_EAGER or FRAME_RTS. */
void receive_on_envelope(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes);
/* False if the frame is not what the receive had asked for. */
bool receive_on_data_first(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes);
void receive_on_data(struct transfer *transfer, const void *payload, size_t bytes);
/* For an RTS that a receive has matched already. */
void receive_on_rts_abort(struct peer *peer, const struct frame *frame);

/* Where the zero-copy payload goes that is next on the lane; NULL unless straight into a receive's buffer. */
void *receive_place_zcopy(struct lane *lane, size_t bytes);
/* The channel has stopped writing into the buffer, for a get or a zero-copy payload. */
void receive_on_direct_copy_done(struct transfer *transfer, bool succeeded);

/* For a posted receive whose message has come through a slot: the first stores it, the second completes. */
void receive_store_whole(struct transfer *transfer, const void *payload, size_t bytes);
void receive_finish_posted(struct transfer *transfer);

void receive_cancel(struct transfer *transfer);
void receive_abandon(struct transfer *transfer, int error);
/* Moves a posted receive to the table of inflight.h, where it can only fail. No callback runs. */
void receive_unpost(struct transfer *transfer);
