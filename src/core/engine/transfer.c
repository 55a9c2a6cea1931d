/* What sends and receives share: their request class, and the ways in which they are ended from outside. */
#include "core/engine/transfer.h"

#include "core/engine/engine.h"
#include "core/engine/inflight.h"
#include "core/engine/receive.h"
#include "core/engine/send.h"
#include "core/engine/state.h"
#include "core/engine/unexpected.h"
#include "core/progress/progress.h"
#include "core/progress/wait_description.h"
#include "core/runtime/error_detail.h"

static void abandon(struct transfer *transfer, int error, bool tell)
{
    if (stage_is_of_receive(transfer->stage))
        receive_abandon(transfer, error);
    else
        send_abandon(transfer, error, tell);
}

void transfer_abandon(struct transfer *transfer, int error)
{
    if (!transfer->request.complete)
        abandon(transfer, error, true);
}

void transfer_cancel(struct transfer *transfer)
{
    if (transfer->request.complete)
        return;
    transfer->cancellable = false;
    if (stage_is_of_receive(transfer->stage))
        receive_cancel(transfer);
    else
        send_cancel(transfer);
}

bool transfer_is_posted(const struct transfer *transfer)
{
    return !transfer->request.complete && transfer->stage == STAGE_POSTED;
}

/* Callbacks may change any queue, so posted receives are first moved to the ledger, which bears that. */
static void unpost_receives(struct context *context, const struct process *only_from)
{
    struct match_entry *entry, *next;
    DL_FOREACH_SAFE (context->posted.head, entry, next) {
        struct transfer *transfer = container_of(entry, struct transfer, entry);
        if (!only_from || transfer->envelope.peer == only_from)
            receive_unpost(transfer);
    }
}

void transfer_fail_context(struct engine *engine, uint64_t context_id, int error)
{
    struct context *context = context_find_or_create(engine, context_id);
    if (context->error)
        return;
    context_set_error(context, error);
    unexpected_drop_all(context);
    unpost_receives(context, NULL);
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(engine, &cursor));)
        if (transfer->envelope.context->id == context_id)
            abandon(transfer, error, false);
    progress_notify(&engine->progress);
}

void transfers_fail_process(struct process *process)
{
    for (struct context *context = process->engine->contexts; context; context = context->hh.next)
        unpost_receives(context, process);
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(process->engine, &cursor));)
        if (transfer->envelope.peer == process)
            abandon(transfer, process_error(process), false);
}

void transfers_fail_all(struct engine *engine, int error)
{
    for (struct context *context = engine->contexts; context; context = context->hh.next)
        unpost_receives(context, NULL);
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(engine, &cursor));) {
        if (transfer->stage == STAGE_WITHDRAWING)
            inflight_finish(transfer, transfer->deferred_error);
        else
            abandon(transfer, error, false);
    }
}

void transfers_leave_lane(struct lane *lane)
{
    if (lane->message)
        lane->message->lane = NULL;
    if (lane->transfer)
        lane->transfer->lane = NULL;
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(lane->peer->engine, &cursor));)
        if (transfer->lane == lane && !stage_is_of_receive(transfer->stage)) {
            send_withdraw(transfer, false);
            transfer->lane = NULL;
        }
    lane->channel->operations->close(lane->channel);
    /* Only now is it certain that no fetch writes any more. */
    cursor = 0;
    for (struct transfer *transfer;
         lane->peer->fetches && (transfer = inflight_next(lane->peer->engine, &cursor));)
        if (transfer->lane == lane)
            receive_fetched(transfer, false);
}

static enum wait_kind awaited_event(const struct transfer *transfer)
{
    if (transfer->stage == STAGE_POSTED)
        return WAIT_MESSAGE;
    if (transfer->stage == STAGE_AWAITING || transfer->stage == STAGE_REFUSED)
        return WAIT_RECEIVE;
    return WAIT_PEER_REPLY;
}

void transfer_describe(struct request *request, struct wait_description *description)
{
    const struct transfer *transfer = container_of(request, struct transfer, request);
    const struct envelope *envelope = &transfer->envelope;
    struct wait_node node = {
        .kind = awaited_event(transfer), .context = envelope->context->id, .tag = envelope->tag};
    if (envelope->peer)
        node.peer = envelope->peer->contact.id;
    wait_description_add(description, node);
}

void transfers_describe(struct engine *engine, struct wait_description *description)
{
    for (struct context *context = engine->contexts; context; context = context->hh.next)
        for (struct match_entry *entry = context->posted.head; entry; entry = entry->next)
            transfer_describe(&container_of(entry, struct transfer, entry)->request, description);
    size_t cursor = 0;
    for (struct transfer *transfer; (transfer = inflight_next(engine, &cursor));)
        transfer_describe(&transfer->request, description);
}

int transfer_collect(struct request *request)
{
    const struct transfer *transfer = container_of(request, struct transfer, request);
    const struct process *peer = transfer->envelope.peer;
    if (likely(!request->error))
        return MPI_SUCCESS;
    if (request->error == MPI_ERR_TRUNCATE && transfer->length > transfer->total)
        return error_detail(MPI_ERR_TRUNCATE,
                            "the message from %s has %lld bytes, but the buffer holds only %lld",
                            process_name(peer), (long long)transfer->length, (long long)transfer->total);
    if (request->error == MPIX_ERR_REVOKED)
        return error_detail(MPIX_ERR_REVOKED, "the communicator has been revoked");
    if (peer && !process_is_live(peer) && request->error == process_error(peer))
        return process_explain(peer);
    return request->error;
}

int transfer_diagnose(struct request *request)
{
    struct transfer *transfer = container_of(request, struct transfer, request);
    struct process *peer = transfer->envelope.peer;
    if (request->complete || !peer)
        return MPI_SUCCESS;
    if (transfer->stage == STAGE_REFUSED)
        return send_explain_refusal(transfer);
    bool unmatched = transfer->stage == STAGE_POSTED || transfer->stage == STAGE_AWAITING;
    return unmatched && engine_is_finalizing(peer) ? engine_explain_finalizing(peer) : MPI_SUCCESS;
}

void transfer_abandon_request(struct request *request, int error)
{
    transfer_abandon(container_of(request, struct transfer, request), error);
}

const struct request_class transfer_class = {TRANSFER_FUNCTIONS, .diagnose = transfer_diagnose};
