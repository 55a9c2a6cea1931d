/* An operation that is not complete at its origin when its call returns: it waits for data from its target,
 * or for the message that carries its data (packet.h). Each counts in its member's pending_replies. Call with
 * the global lock held. */
#pragma once

#include "core/rma/packet.h"

/* Each makes a request unless `request` is NULL. */

/* Expects `length` bytes in PACKET_DATA. Returns the number that those must carry. */
uint64_t pending_expect_data(struct window_member *target, struct buffer result, size_t length,
                             struct request **request);
/* Sends or receives the message of the operation whose packet has just been sent. */
void pending_start_message(struct window_member *target, enum rma_kind kind, struct buffer buffer,
                           struct request **request);

void pending_take_data(struct window_member *target, const struct packet *packet);
/* Ends the member's operations with this error: at once, or soon if a direct copy is under way. */
void pending_fail_all(struct window_member *target, int error);
/* The window goes, but the user may still wait for its requests, which are all complete. */
void pending_detach_requests(struct window *window);
