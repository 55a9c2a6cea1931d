/* The origin's side of a window's packets: sends operations, limits how much of them is in flight, and takes
 * the replies. Call with the global lock held. */
#pragma once

#include "core/rma/packet.h"

/* The address of the operation's target is its displacement, in the member's unit. `data` and `result` may
 * have no datatype. Waits while too much is in flight. */
int origin_send_operation(struct window_member *target, const struct rma_operation *operation,
                          const struct buffer *data, const struct buffer *result, struct request **request);
/* Sends a packet that is neither an operation nor a reply. */
void origin_send_control(struct window_member *target, enum packet_kind kind, int value);
/* Asks for a reply that confirms all operations so far, if one is needed. */
void origin_flush(struct window_member *target);
/* Waits for the replies to all that was asked of the member. Even after an error, no buffer is in use then.
 */
int origin_wait_for_replies(struct window_member *target);
/* Waits until no packet for the member is queued here, or it is lost. */
void origin_wait_until_sent(struct window_member *target);
/* For a process that waits for the member with no request outstanding: asks to be notified if it frees the
 * window. */
void origin_watch(struct window_member *member);

void origin_handle_reply(struct window_member *target, const struct packet *packet);
/* The member will not reply any more: window_check_member gives an error. */
void origin_fail_operations(struct window_member *target);
