/* Notices: messages of the library's own protocols, which are not matched but handed to a listener when they
 * arrive. They are ordered with everything else between the two processes, take no credit, and are dropped if
 * the peer has ended. Call from inside the gate. */
#pragma once

#include "core/engine/process.h"

enum notice_kind {
    NOTICE_AGREEMENT,
    NOTICE_AGREEMENT_INQUIRY,
    NOTICE_REVOKE,
    NOTICE_WINDOW,
    NOTICE_FILE,
    NOTICE_DYNAMIC,
    NOTICE_LIVENESS,
    NOTICE_KINDS
};

/* The bytes are aligned to 8 and valid during the call. The listener must not wait. */
typedef void notice_listener(struct process *sender, const void *bytes, size_t length);
void notice_listen(enum notice_kind kind, notice_listener *listener);

/* Sends head and body as one notice, copying what cannot leave at once. One to the process itself is
 * delivered at the next poll. */
void notice_send(struct process *process, enum notice_kind kind, const void *head, size_t head_bytes,
                 const void *body, size_t body_bytes);

/* The rest is for the engine. */
struct lane;
struct frame;
void notice_hear(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes);
void notice_continue(struct lane *lane, const void *payload, size_t bytes);
