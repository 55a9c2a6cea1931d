/* A message that arrived before a receive matched it. The engine owns it until a receive takes it. Call with
 * the global lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

struct unexpected {
    struct match_entry entry; /* with its source and tag */
    struct frame frame;       /* FRAME_EAGER or FRAME_RTS */
    struct process *sender;   /* a reference */
    struct lane *lane;        /* where the rest of an eager payload will come, or NULL */
    size_t arrived;
    int error;                            /* the receive that matches it fails with this */
    _Alignas(16) unsigned char payload[]; /* of an RTS: its region */
};

/* The oldest message that the pattern accepts, or NULL. */
static inline struct unexpected *unexpected_find(struct context *context, int source, int tag)
{
    return (struct unexpected *)match_find_message(&context->unexpected, source, tag);
}

/* Sets it aside for transfer_receive_message, as MPI_Mprobe does. */
void unexpected_claim(struct context *context, struct unexpected *message);

/* The rest is for the engine. */

/* Queues it, or drops it if the context is closed or has failed. */
void unexpected_keep(struct context *context, struct lane *lane, const struct frame *frame,
                     const void *payload, size_t bytes);
void unexpected_on_data(struct lane *lane, const void *payload, size_t bytes);
void unexpected_unclaim(struct unexpected *message);
/* For one that is in no queue. */
void unexpected_free(struct unexpected *message);
/* Removes it, and answers a sender that waits: with the error, or if that is 0, that no receive will come. */
void unexpected_drop(struct context *context, struct unexpected *message, int error);
void unexpected_drop_all(struct context *context);
void unexpected_free_claimed(struct engine *engine);
void unexpected_on_cancel(struct context *context, struct peer *peer, const struct frame *frame);
/* False if the RTS is not here, because a receive has matched it. The context may be NULL. */
bool unexpected_on_rts_abort(struct context *context, struct peer *peer, const struct frame *frame);
