/* Active messages: messages of the library's own protocols, which are not matched but handed to a handler
 * when they arrive. They are ordered with everything else between the two processes, take no credit, and are
 * dropped if the peer has terminated. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"

enum am_kind { AM_AGREEMENT, AM_AGREEMENT_INQUIRY, AM_WINDOW, AM_DYNAMIC, AM_SEND_CYCLE, AM_KINDS };

/* The bytes are aligned to 8 and valid during the call. The handler must not wait. */
typedef void am_handler(struct process *sender, const void *bytes, size_t length);
void am_register(struct engine *engine, enum am_kind kind, am_handler *handler);

/* Sends head and body as one message, copying what cannot leave at once. One to the process itself is
 * delivered at the next poll. */
void am_send(struct process *process, enum am_kind kind, const void *head, size_t head_bytes,
             const void *body, size_t body_bytes);

/* The same, but the channel may hold it back until the next message or poll, so that a burst shares a packet.
 */
void am_send_batched(struct process *process, enum am_kind kind, const void *head, size_t head_bytes,
                     const void *body, size_t body_bytes);

/* The rest is for the engine. */
struct lane;
struct frame;
void am_on_first_frame(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes);
void am_on_data(struct lane *lane, const void *payload, size_t bytes);
