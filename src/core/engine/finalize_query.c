/* Only a stalled waiter asks, so a job that ends well pays nothing. The answer follows all that the peer
 * sent, and repeats how many of our sends had waited for it when we asked: any of those that it still matches
 * has been answered before. */
#include "core/engine/finalize_query.h"

#include "core/engine/engine.h"
#include "core/engine/state.h"
#include "core/engine/transfer.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

_Static_assert(CONTEXT_RECENT_FAILURES * sizeof(struct context_failure) <= 1024,
               "an answer fits in one frame on every channel");

void finalize_query_answer(struct peer *peer)
{
    if (!peer->engine->is_finalizing || !peer->asked || peer->fetches)
        return;
    /* The answer may overtake the news of the failure or revocation that made this process give up. */
    const struct context_failure *failures;
    size_t count = context_recent_failures(peer->engine, &failures);
    peer->asked = false;
    peer_post(peer,
              (struct frame){
                  .kind = FRAME_FINALIZING, .tag = process_table_loss(peer->engine), .length = peer->query},
              failures, count * sizeof *failures, NULL, 0);
}

void finalize_query_hear_query(struct peer *peer, const struct frame *frame)
{
    peer->asked = true;
    peer->query = frame->length;
    finalize_query_answer(peer);
}

void finalize_query_hear_answer(struct peer *peer, const struct frame *frame, const void *payload,
                                size_t bytes)
{
    const struct context_failure *failures = payload;
    peer->is_asking = false;
    peer->finalizing = true;
    peer->answered = frame->length;
    peer->loss = frame->tag;
    for (size_t i = 0; i < bytes / sizeof *failures; i++)
        if (context_find(peer->engine, failures[i].id))
            transfer_fail_context(peer->engine, failures[i].id, (int)failures[i].error);
}

void engine_begin_finalize(struct engine *engine)
{
    engine->is_finalizing = true;
    for (struct process *process = engine->processes; process; process = process->hh.next)
        if (process->peer)
            finalize_query_answer(process->peer);
}

bool engine_is_finalizing(struct process *process)
{
    if (!process_is_live(process) || process == process->engine->self)
        return process_state(process) == PROCESS_FINALIZED;
    struct peer *peer = peer_of(process);
    if (peer->finalizing && peer->answered == peer->answers_awaited)
        return true;
    if (!peer->is_asking)
        peer_tell(process, (struct frame){.kind = FRAME_QUERY, .length = peer->answers_awaited});
    peer->is_asking = true;
    return false;
}

int engine_explain_finalizing(const struct process *process)
{
    int loss =
        process->peer && process->peer->loss ? process->peer->loss : process_table_loss(process->engine);
    int error = loss ? loss : MPI_ERR_OTHER;
    return error_detail(error, "%s is in %s, but %s has called MPI_Finalize%s",
                        process_name(process->engine->self), global_lock.call, process_name(process),
                        loss ? " after the loss of another process" : "");
}
