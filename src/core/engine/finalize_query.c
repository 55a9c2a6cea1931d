#include "core/engine/finalize_query.h"

#include "core/engine/control_frame.h"
#include "core/engine/engine_state.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

_Static_assert(CONTEXT_RECENT_FAILURES * sizeof(struct context_failure) <= 1024,
               "an answer fits in one frame on every channel");

void finalize_query_answer(struct peer *peer)
{
    struct engine *engine = peer->engine;
    /* The FIN that follows a direct copy must come before the answer. */
    if (!engine->is_finalizing || !peer->finalize_query.is_asked || peer->direct_copies)
        return;
    peer->finalize_query.is_asked = false;
    /* The answer may overtake the gossip of the failure or revocation that made this process give up. It
     * carries those too, so that the asker reports the real cause. */
    const struct context_failure *failures;
    size_t count = context_recent_failures(engine, &failures);
    struct frame answer = {.kind = FRAME_FINALIZE_ANSWER,
                           .finalize_answer = {.awaiting_sends = peer->finalize_query.asked_sends,
                                               .loss_error = process_table_loss_error(engine)}};
    control_frame_send_payload(peer, answer, failures, count * sizeof *failures, NULL, 0);
}

void finalize_query_on_query(struct peer *peer, const struct frame *frame)
{
    peer->finalize_query.is_asked = true;
    peer->finalize_query.asked_sends = frame->finalize_query.awaiting_sends;
    finalize_query_answer(peer);
}

void finalize_query_on_answer(struct peer *peer, const struct frame *frame)
{
    struct finalize_query *query = &peer->finalize_query;
    query->awaits_answer = false;
    query->has_answer = true;
    query->answered_sends = frame->finalize_answer.awaiting_sends;
    query->loss_error = frame->finalize_answer.loss_error;
}

bool process_is_finalizing(struct process *process)
{
    if (!process_is_live(process) || process == process->engine->self)
        return process_state(process) == PROCESS_FINALIZED;
    struct finalize_query *query = &peer_of(process)->finalize_query;
    if (query->has_answer && query->answered_sends == query->awaiting_sends)
        return true;
    if (!query->awaits_answer)
        control_frame_send(process, (struct frame){.kind = FRAME_FINALIZE_QUERY,
                                                   .finalize_query.awaiting_sends = query->awaiting_sends});
    query->awaits_answer = true;
    return false;
}

int process_explain_finalizing(const struct process *process)
{
    int loss_error = process->peer ? process->peer->finalize_query.loss_error : MPI_SUCCESS;
    if (!loss_error)
        loss_error = process_table_loss_error(process->engine);
    int error = loss_error ? loss_error : MPI_ERR_OTHER;
    const char *cause = loss_error ? " after the loss of another process" : "";
    return error_detail(error, "%s is in %s, but %s has called MPI_Finalize%s",
                        process_name(process->engine->self), global_lock.call, process_name(process), cause);
}
