/* The target's side of the message that carries a long operation's data (packet.h). The engine moves them
 * straight into or out of the window's memory. Call with the global lock held. */
#pragma once

#include "core/rma/packet.h"

/* `operation` is all of the operation, with no operand, and lies within the window. */
void served_message_start(struct window_member *origin, const struct rma_operation *operation);
/* Answers a get with this error, or drops the data of another operation. */
void served_message_refuse(struct window_member *origin, enum rma_kind kind, int error);
/* Whether an accumulation of the origin is under way, which its later ones must not overtake. */
bool served_message_is_accumulating(const struct window_member *origin);
/* Whether the target buffer of one of the origin's messages spans an address in [first, end). */
bool served_message_spans(const struct window_member *origin, uintptr_t first, uintptr_t end);
/* Ends the origin's messages with this error: at once, or soon if a direct copy is under way. */
void served_message_fail_all(struct window_member *origin, int error);
