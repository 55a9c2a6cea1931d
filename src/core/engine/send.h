/* Takes a send through its stages (inflight.h), by the eager or the rendezvous protocol. Call with the global
 * lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

/* Writes what the send has to write in its stage, or queues it. */
void send_write_or_queue(struct transfer *transfer, struct peer *peer);
void send_on_cts(struct peer *peer, const struct frame *frame);
void send_on_fin(struct peer *peer, const struct frame *frame);
void send_cancel(struct transfer *transfer);
/* `notify_receiver` is false where the receiver will learn of the error by itself. */
void send_abandon(struct transfer *transfer, int error, bool notify_receiver);
/* Takes the send back from its lane, if it has one. transfer->lane stays set while the channel still reads
 * the buffer. `is_get_done` says that the receiver has answered, and so gets nothing more from the buffer. */
void send_leave_lane(struct transfer *transfer, bool is_get_done);
/* The explained error of a send that the receiver will never match. */
int send_explain_refusal(const struct transfer *transfer);
