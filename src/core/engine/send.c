#include "core/engine/send.h"

#include "base/tracepoint.h"
#include "core/engine/control_frame.h"
#include "core/engine/inflight.h"
#include "core/engine/send_eager.h"
#include "core/engine/send_payload.h"
#include "core/engine/send_rendezvous.h"
#include "core/runtime/error_detail.h"

#define DEREGISTER_RETRY_INTERVAL (100 * MICROSECOND)

void send_leave_lane(struct transfer *transfer, bool is_get_done)
{
    if (!transfer->lane)
        return;
    if (transfer->stage == STAGE_AWAITING_FLUSH) {
        lane_stop_awaiting_sent(transfer->lane, &transfer->queue_item);
        transfer->lane = NULL;
        return;
    }
    struct channel *channel = transfer->lane->channel;
    if (channel->operations->deregister_buffer(channel, &transfer->region, is_get_done))
        transfer->lane = NULL;
}

static void retry_deregistering(struct timer *timer)
{
    struct engine *engine = container_of(timer, struct engine, deregister_timer);
    INFLIGHT_FOREACH (engine, transfer) {
        if (transfer->stage != STAGE_DEREGISTERING)
            continue;
        send_leave_lane(transfer, false);
        if (transfer->lane)
            progress_start_timer(&engine->progress, timer, DEREGISTER_RETRY_INTERVAL);
        else
            inflight_finish(transfer, transfer->deferred_error);
    }
}

/* Completes the send once the channel has stopped reading its buffer. No event tells when that is, so the
 * channel is asked again and again. */
static void finish_when_deregistered(struct transfer *transfer, int error)
{
    send_leave_lane(transfer, false);
    if (likely(!transfer->lane)) {
        inflight_finish(transfer, error);
        return;
    }
    struct engine *engine = transfer_engine(transfer);
    transfer->stage = STAGE_DEREGISTERING;
    transfer->deferred_error = error;
    engine->deregister_timer.expire = retry_deregistering;
    progress_start_timer(&engine->progress, &engine->deregister_timer, DEREGISTER_RETRY_INTERVAL);
}

/* Writing */

/* The protocol is chosen only when the send's turn has come, since credit may return while it is queued. */
static bool write_envelope(struct transfer *transfer, struct peer *peer)
{
    if (eager_is_possible(peer, (uint64_t)transfer->buffer_bytes))
        return eager_write_first_frame(transfer, peer);
    return rendezvous_write_rts(transfer, peer);
}

static bool write_send(struct send_queue_item *item, struct peer *peer)
{
    struct transfer *transfer = container_of(item, struct transfer, queue_item);
    if (transfer->stage == STAGE_QUEUED && !write_envelope(transfer, peer))
        return false;
    if (transfer->stage == STAGE_CLEARED_TO_SEND && !rendezvous_write_data_first(transfer, peer))
        return false;
    while (transfer->bytes_moved < transfer->bytes_to_move)
        if (!send_write_fragment(transfer, peer, (struct frame){.kind = FRAME_DATA}))
            return false;
    if (transfer->stage != STAGE_WRITING_EAGER || transfer->synchronous)
        return true;
    /* A zero-copy send stays in the queue until the channel has read its buffer, unless it waits for a FIN.
     */
    send_leave_lane(transfer, false);
    return !transfer->lane;
}

static void on_flushed(struct send_queue_item *item)
{
    struct transfer *transfer = container_of(item, struct transfer, queue_item);
    transfer->lane = NULL;
    inflight_finish(transfer, MPI_SUCCESS);
}

/* A send must not complete while its bytes would die with this process. The channel is not flushed here, so
 * that the sends of a burst can share a packet; the poll that completes them flushes it. */
static void finish_when_flushed(struct transfer *transfer, struct peer *peer)
{
    if (likely(!peer_has_unsent(peer))) {
        inflight_finish(transfer, MPI_SUCCESS);
        return;
    }
    inflight_add(transfer);
    transfer->stage = STAGE_AWAITING_FLUSH;
    transfer->lane = peer->lane;
    transfer->queue_item.on_written = on_flushed;
    peer_await_sent(peer, &transfer->queue_item);
}

static void on_written(struct send_queue_item *item)
{
    struct transfer *transfer = container_of(item, struct transfer, queue_item);
    struct peer *peer = transfer->envelope.peer->peer;
    bool is_plain_eager = transfer->stage == STAGE_WRITING_EAGER && !transfer->synchronous;
    if (is_plain_eager || transfer->stage == STAGE_WRITING_DATA) {
        finish_when_flushed(transfer, peer);
        return;
    }
    /* What was written is an RTS or a synchronous eager message. */
    peer_flush_if_busy(peer);
    peer->finalize_query.awaiting_sends++;
    bool is_rts = transfer->stage == STAGE_AWAITING_MATCH;
    if (is_rts)
        trace_point(POINT_MID_RENDEZVOUS);
    transfer->stage = STAGE_AWAITING_MATCH;
}

void send_write_or_queue(struct transfer *transfer, struct peer *peer)
{
    if (peer_may_write_now(peer) && write_send(&transfer->queue_item, peer)) {
        on_written(&transfer->queue_item);
        return;
    }
    inflight_add(transfer);
    transfer->queue_item.write = write_send;
    transfer->queue_item.on_written = on_written;
    peer_enqueue(peer, &transfer->queue_item);
}

/* The receiver's answers */

static void verify_match(const struct transfer *transfer, uint64_t receive_digest)
{
    if (unlikely(transfer->envelope.context->verifier))
        transfer->envelope.context->verifier->matched(transfer, receive_digest);
}

void send_on_cts(struct peer *peer, const struct frame *frame)
{
    struct transfer *transfer = inflight_find(frame->send_id, peer->process);
    if (!transfer || transfer->stage != STAGE_AWAITING_MATCH)
        return;
    send_leave_lane(transfer, true);
    verify_match(transfer, frame->cts.type_digest);
    transfer->remote_id = frame->cts.receive_id;
    bool is_truncated = frame->length < (uint64_t)transfer->buffer_bytes;
    transfer->bytes_to_move = is_truncated ? (MPI_Count)frame->length : transfer->buffer_bytes;
    transfer->stage = STAGE_CLEARED_TO_SEND;
    send_write_or_queue(transfer, peer);
}

int send_explain_refusal(const struct transfer *transfer)
{
    int loss_error = process_table_loss_error(transfer_engine(transfer));
    int error = loss_error ? loss_error : MPI_ERR_OTHER;
    return error_detail(error, "%s has freed the communicator without receiving the message",
                        process_name(transfer->envelope.peer));
}

static void finish_cancelled(struct transfer *transfer)
{
    transfer->request.cancelled = true;
    finish_when_deregistered(transfer, MPI_SUCCESS);
}

static void finish_refused(struct transfer *transfer)
{
    if (transfer->envelope.context->verifier)
        transfer->envelope.context->verifier->refused(transfer);
    finish_when_deregistered(transfer, send_explain_refusal(transfer));
}

void send_on_fin(struct peer *peer, const struct frame *frame)
{
    struct transfer *transfer = inflight_find(frame->send_id, peer->process);
    if (!transfer || stage_is_of_receive(transfer->stage))
        return;
    int error = frame->fin.error;
    if (transfer->stage != STAGE_AWAITING_MATCH) {
        /* A synchronous message was dropped before all of it had arrived. */
        send_abandon(transfer, error ? error : send_explain_refusal(transfer), false);
        return;
    }
    send_leave_lane(transfer, true);
    verify_match(transfer, frame->fin.type_digest);
    if (frame->flags & FRAME_CANCELLED)
        finish_cancelled(transfer);
    else if (!(frame->flags & FRAME_REFUSED))
        finish_when_deregistered(transfer, error);
    else if (transfer->cancellable)
        transfer->stage = STAGE_REFUSED;
    else
        finish_refused(transfer);
}

/* Cancellation and failure */

void send_cancel(struct transfer *transfer)
{
    enum transfer_stage stage = transfer->stage;
    bool will_await_match = stage == STAGE_WRITING_EAGER && transfer->synchronous;
    if (stage == STAGE_QUEUED) {
        peer_dequeue(transfer->envelope.peer->peer, &transfer->queue_item);
        finish_cancelled(transfer);
    } else if (stage == STAGE_REFUSED) {
        finish_cancelled(transfer);
    } else if (stage == STAGE_AWAITING_MATCH || will_await_match) {
        control_frame_send(transfer->envelope.peer,
                           (struct frame){.kind = FRAME_CANCEL,
                                          .send_id = transfer->id,
                                          .cancel.context = transfer->envelope.context->id});
    }
}

void send_abandon(struct transfer *transfer, int error, bool notify_receiver)
{
    struct peer *peer = transfer->envelope.peer->peer;
    enum transfer_stage stage = transfer->stage;
    if (stage == STAGE_DEREGISTERING)
        return;
    bool is_half_written = stage == STAGE_WRITING_EAGER || stage == STAGE_WRITING_DATA;
    bool is_announced = stage == STAGE_AWAITING_MATCH || stage == STAGE_CLEARED_TO_SEND;
    send_leave_lane(transfer, false);
    if (is_half_written || stage == STAGE_QUEUED || stage == STAGE_CLEARED_TO_SEND)
        peer_dequeue(peer, &transfer->queue_item);
    /* The receiver accepts no other frame in the middle of a payload. */
    if (is_half_written)
        control_frame_queue_first(peer, (struct frame){.kind = FRAME_DATA_ABORT, .data_abort.error = error});
    if (is_announced && notify_receiver) {
        struct frame frame = {.kind = FRAME_RTS_ABORT,
                              .send_id = transfer->id,
                              .rts_abort = {.error = error, .context = transfer->envelope.context->id}};
        control_frame_send(transfer->envelope.peer, frame);
    }
    finish_when_deregistered(transfer, error);
}
