/* The two ends of a sequence of messages that outlasts its links. The sender's log cuts each message into
 * numbered pieces, and keeps them until they are acknowledged. The receiver's inbox drops those that come
 * again, and joins the rest. Both start zeroed, and own their memory until they are cleared. One thread uses
 * each. */
#pragma once

#include "launcher/common/byte_buffer.h"
#include "launcher/tree/tree_frame.h"

/* A relay passes on one piece while the next arrives. */
enum { TREE_PIECE_BYTES = 32 * 1024 };

/* The tree carries the head and the body as one run of bytes. The head is not empty, and fits one piece. */
struct tree_message {
    const void *head;
    size_t head_bytes;
    const void *body;
    size_t body_bytes;
};

struct tree_log_entry {
    uint64_t sequence;
    bool ends_message;
    struct tree_piece *piece;
    struct tree_log_entry *prev, *next;
};

struct tree_log {
    struct tree_log_entry *entries; /* oldest first */
};

/* Numbers the pieces from one more than `*last_sequence`, which it advances. Returns the first. */
const struct tree_log_entry *tree_log_append(struct tree_log *log, struct tree_message message,
                                             uint64_t *last_sequence);
/* Forgets the pieces up to this one. */
void tree_log_trim(struct tree_log *log, uint64_t acknowledged);
void tree_log_clear(struct tree_log *log);
/* The header's other fields are kept. */
struct tree_frame tree_log_frame(const struct tree_log_entry *entry, struct tree_header header);

struct tree_inbox {
    uint64_t received;           /* the number of the last piece */
    size_t unacknowledged_bytes; /* roughly what the sender keeps of the pieces up to that */
    struct byte_buffer partial;  /* the start of a message */
};

/* Returns the message that the frame's piece completes, which the caller clears, or else an empty buffer. */
struct byte_buffer tree_inbox_add(struct tree_inbox *inbox, const struct tree_frame *frame);
/* Whether the sender should not have to wait for other traffic to carry an acknowledgement. */
bool tree_inbox_owes_ack(const struct tree_inbox *inbox);
/* For the `acknowledged` of a frame that is about to be sent. */
uint64_t tree_inbox_acknowledge(struct tree_inbox *inbox);
void tree_inbox_clear(struct tree_inbox *inbox);
