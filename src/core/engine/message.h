/* A message that arrived before a receive matched it. The engine owns it until a receive takes it. Call from
 * inside the gate. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

struct message {
    struct match_entry entry; /* with its source and tag */
    struct frame frame;       /* FRAME_EAGER or FRAME_OFFER */
    struct process *sender;   /* a reference */
    struct lane *lane;        /* where the rest of an eager payload will come, or NULL */
    size_t arrived;
    int error;                            /* the receive that matches it fails with this */
    _Alignas(16) unsigned char payload[]; /* of an offer: its region */
};

/* The oldest message that the pattern accepts, or NULL. */
static inline struct message *message_find(struct context *context, int source, int tag)
{
    return (struct message *)match_find_message(&context->unexpected, source, tag);
}

/* Sets it aside for transfer_receive_message, as MPI_Mprobe does. */
void message_claim(struct context *context, struct message *message);
void transfer_receive_message(struct transfer *transfer, struct context *context, struct message *message,
                              const struct buffer *buffer);

/* The rest is for the engine. */

/* Queues it, or drops it if the context is closed or has failed. */
void message_keep(struct context *context, struct lane *lane, const struct frame *frame, const void *payload,
                  size_t bytes);
void message_continue(struct lane *lane, const void *payload, size_t bytes);
void message_unclaim(struct message *message);
/* For one that is in no queue. */
void message_free(struct message *message);
/* Removes it, and tells a sender that waits: of the error, or with 0 that no receive will come. */
void message_drop(struct context *context, struct message *message, int error);
void message_drop_all(struct context *context);
void message_hear_cancel(struct peer *peer, const struct frame *frame);
/* False if the offer is not here, because a receive has taken it. */
bool message_hear_withdraw(struct peer *peer, const struct frame *frame);
