/* The transfers that are under way beyond a posted receive, each with a number by which the peer can name it.
 * Numbers are not reused soon, so a late frame finds nothing. Call with the global lock held. */
#pragma once

#include "core/engine/state.h"
#include "core/engine/transfer.h"

enum stage {
    STAGE_OVER,
    /* Of a send. */
    STAGE_QUEUED,   /* nothing is written */
    STAGE_EAGER,    /* some of its eager payload is written, or the channel still reads its attachment */
    STAGE_AWAITING, /* an answer to its offer, or to its synchronous message */
    STAGE_ACCEPTED, /* queued again, for the payload of its offer */
    STAGE_STREAMING,
    STAGE_UNSENT,      /* all is written, but the channel holds some of it in this process's memory */
    STAGE_REFUSED,     /* it will never be matched, and may yet be cancelled */
    STAGE_WITHDRAWING, /* it has failed, but the channel still reads its buffer */
    /* Of a receive. */
    STAGE_POSTED,
    STAGE_FETCHING, /* the channel writes into its buffer */
    STAGE_ARRIVING, /* its payload comes in frames, or will */
};

static inline bool stage_is_of_receive(enum stage stage)
{
    return stage >= STAGE_POSTED;
}

/* Harmless if it has a number. */
void inflight_add(struct transfer *transfer);
void inflight_remove(struct transfer *transfer);
/* NULL unless such a transfer with this process is under way. */
struct transfer *inflight_find(uint32_t number, const struct process *process);
/* Goes through all, starting with a zero cursor. Transfers may come and go meanwhile. */
struct transfer *inflight_next(struct engine *engine, size_t *cursor);

static inline void inflight_begin(struct transfer *transfer, const struct envelope *envelope,
                                  const struct buffer *buffer)
{
    transfer->envelope = *envelope;
    transfer->buffer = *buffer;
    transfer->total = buffer->count * buffer->datatype->size;
    transfer->moved = 0;
    transfer->number = 0;
    transfer->lane = NULL;
    transfer->cancellable = false;
    context_retain(envelope->context);
}

static inline void inflight_finish(struct transfer *transfer, int error)
{
    struct engine *engine = transfer_engine(transfer);
    if (transfer->number)
        inflight_remove(transfer);
    transfer->stage = STAGE_OVER;
    context_release(transfer->envelope.context);
    request_complete(&engine->progress, &transfer->request, error);
}
