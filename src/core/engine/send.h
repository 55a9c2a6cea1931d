/* The sender's side of a transfer, as the rest of the engine drives it. Call with the global lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

void send_hear_accept(struct peer *peer, const struct frame *frame);
void send_hear_done(struct peer *peer, const struct frame *frame);
void send_cancel(struct transfer *transfer);
/* `tell` is false where the receiver will learn of the error by itself. */
void send_abandon(struct transfer *transfer, int error, bool tell);
/* Takes back the buffer from the lane on which it is exposed or attached. */
void send_withdraw(struct transfer *transfer, bool get_done);
/* The explained error of a send that the receiver will never match. */
int send_explain_refusal(const struct transfer *transfer);
