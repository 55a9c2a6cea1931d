/* The transfers that are under way beyond a posted receive, each with an id by which the peer can name it.
 * Ids are not reused soon, so a late frame finds nothing. Call with the global lock held. */
#pragma once

#include "core/engine/engine_state.h"
#include "core/engine/transfer.h"

enum transfer_stage {
    STAGE_COMPLETE,
    /* Of a send. */
    STAGE_QUEUED,          /* nothing is written */
    STAGE_WRITING_EAGER,   /* some of its eager payload is written, or the channel still reads it zero-copy */
    STAGE_AWAITING_MATCH,  /* it waits for the CTS or FIN that answers its RTS or its synchronous message */
    STAGE_CLEARED_TO_SEND, /* the CTS has come, and it is queued again for its payload */
    STAGE_WRITING_DATA,    /* some of that payload is written */
    STAGE_AWAITING_FLUSH,  /* all is written, but the channel holds some of it in this process's memory */
    STAGE_REFUSED,         /* it will never be matched, and may yet be cancelled */
    STAGE_DEREGISTERING,   /* it has failed or is answered, but the channel still reads its buffer */
    /* Of a receive. */
    STAGE_POSTED,
    STAGE_DIRECT_COPY,   /* the channel writes into its buffer: a get, or a zero-copy payload */
    STAGE_AWAITING_DATA, /* its payload comes in frames, or will */
};

static inline bool stage_is_of_receive(enum transfer_stage stage)
{
    return stage >= STAGE_POSTED;
}

/* Harmless if it has an id. */
void inflight_add(struct transfer *transfer);
void inflight_remove(struct transfer *transfer);
/* NULL unless such a transfer with this process is under way. */
struct transfer *inflight_find(uint32_t id, const struct process *process);

/* Goes through all. Transfers may come and go meanwhile. A `break` acts like a `continue`. */
#define INFLIGHT_FOREACH(engine, each)                                                            \
    for (size_t slot = 0; (engine)->inflight_count && slot < (engine)->inflight_capacity; slot++) \
        for (struct transfer * (each) = (engine)->inflight[slot]; (each); (each) = NULL)

/* Completes the transfer, whether or not it is in the table. */
static inline void inflight_finish(struct transfer *transfer, int error)
{
    struct engine *engine = transfer_engine(transfer);
    if (transfer->id)
        inflight_remove(transfer);
    transfer->stage = STAGE_COMPLETE;
    context_release(transfer->envelope.context);
    request_complete(&engine->progress, &transfer->request, error);
}
