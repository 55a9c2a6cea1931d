/* The receiver's side of a transfer, as the rest of the engine drives it. Call with the global lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

/* FRAME_EAGER or FRAME_RTS. */
void receive_hear_envelope(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes);
/* False if the frame is not what the receive had asked for. */
bool receive_hear_begin(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes);
void receive_hear_withdraw(struct peer *peer, const struct frame *frame);
void receive_continue(struct transfer *transfer, const void *payload, size_t bytes);
/* Where the attachment goes that is next on the lane, if straight into a receive's buffer. */
void *receive_place(struct lane *lane, size_t bytes);
/* The channel has stopped writing into the buffer. */
void receive_fetched(struct transfer *transfer, bool succeeded);

void receive_cancel(struct transfer *transfer);
void receive_abandon(struct transfer *transfer, int error);
/* Moves a posted receive to the ledger, where it can only fail. No callback runs. */
void receive_unpost(struct transfer *transfer);
