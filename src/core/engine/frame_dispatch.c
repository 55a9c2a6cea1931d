#include "core/engine/frame_dispatch.h"

#include "core/engine/active_message.h"
#include "core/engine/engine_state.h"
#include "core/engine/finalize_query.h"
#include "core/engine/frame_check.h"
#include "core/engine/peer_close.h"
#include "core/engine/receive.h"
#include "core/engine/send.h"
#include "core/engine/slot_reader.h"
#include "core/engine/slot_writer.h"
#include "core/engine/unexpected_message.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *on_accepted(struct transport *transport, struct channel *channel, struct process_id id)
{
    struct engine *engine = transport->owner;
    struct process *process = process_get(engine, id);
    struct lane *lane = process_is_live(process) ? peer_add_lane(peer_of(process), channel) : NULL;
    process_release(process);
    return lane;
}

static void note_connection_error(const struct process *process, const struct channel *channel)
{
    char text[sizeof process->engine->first_connection_error];
    snprintf(text, sizeof text, "the connection to %s: %s", process_name(process), channel->error_text);
    if (!process->engine->has_connection_error) {
        memcpy(process->engine->first_connection_error, text, sizeof text);
        process->engine->has_connection_error = true;
    }
    /* A peer's termination causes these, and is reported by others. Any other cause may be known only here,
     * whereas it may be the peer that has to terminate for it. */
    bool may_be_termination =
        channel->error == ECONNRESET || channel->error == ECONNREFUSED || channel->error == EPIPE;
    if (!may_be_termination)
        dprintf(STDERR_FILENO, "exeunt: %s has lost %s\n", process_name(process->engine->self), text);
}

static void on_closed(struct channel *channel)
{
    struct lane *lane = channel->owner;
    struct peer *peer = lane->peer;
    bool is_disconnecting = lane->has_sent_disconnect || lane->has_received_disconnect;
    bool has_more_to_send = peer->lane == lane && peer->queue;
    if (is_disconnecting && !has_more_to_send) {
        peer_close_lane(lane);
        return;
    }
    /* The other lanes stay, since what the peer had sent may lie in one of them. */
    bool is_new_loss = !peer->is_lost && !is_disconnecting;
    if (is_new_loss && channel->error)
        note_connection_error(peer->process, channel);
    peer_mark_lost(peer);
    peer_close_lane(lane);
    /* During the wait in MPI_Finalize, the peer may have passed it; if not, it reports the loss itself. */
    if (is_new_loss && !peer->engine->is_finalizing && peer->engine->setup.channel_lost)
        peer->engine->setup.channel_lost(peer->process);
}

static void on_silent(struct channel *channel)
{
    struct peer *peer = ((struct lane *)channel->owner)->peer;
    if (peer->engine->setup.channel_silent)
        peer->engine->setup.channel_silent(peer->process);
}

/* Nothing more can be believed of the channel, so it counts as broken. */
static COLD void reject(struct lane *lane, const char *reason)
{
    lane->channel->error = EPROTO;
    lane->channel->error_text = reason;
    on_closed(lane->channel);
}

static void on_data(struct lane *lane, const void *payload, size_t bytes)
{
    if (lane->transfer)
        receive_on_data(lane->transfer, payload, bytes);
    else if (lane->message)
        unexpected_on_data(lane, payload, bytes);
    else if (lane->active_message)
        am_on_data(lane, payload, bytes);
}

static void on_data_abort(struct lane *lane, int error)
{
    if (lane->transfer) {
        receive_abandon(lane->transfer, error);
    } else if (lane->message) {
        lane->message->error = error;
        lane->message->lane = NULL;
        lane->message = NULL;
    } else {
        free(lane->active_message);
        lane->active_message = NULL;
    }
}

static void on_cancel(struct peer *peer, const struct frame *frame)
{
    struct context *context = context_find(peer->engine, frame->cancel.context);
    if (context)
        unexpected_on_cancel(context, peer, frame);
}

static void on_rts_abort(struct peer *peer, const struct frame *frame)
{
    struct context *context = context_find(peer->engine, frame->rts_abort.context);
    if (!unexpected_on_rts_abort(context, peer, frame))
        receive_on_rts_abort(peer, frame);
}

static void on_finalize_answer(struct peer *peer, const struct frame *frame, const void *payload,
                               size_t bytes)
{
    const struct context_failure *failures = payload;
    /* From here on a posted receive from this peer counts as hopeless. */
    slot_reader_complete_watches(peer);
    finalize_query_on_answer(peer, frame);
    for (size_t i = 0; i < bytes / sizeof *failures; i++)
        if (context_find(peer->engine, failures[i].id))
            transfer_fail_context(peer->engine, failures[i].id, (int)failures[i].error);
}

/* Not inline, so that the path of an eager message stays short. */
static __attribute__((noinline)) void dispatch_other_frame(struct lane *lane, const struct frame *frame,
                                                           const void *payload, size_t bytes)
{
    struct peer *peer = lane->peer;
    const char *fault = frame_check(frame, bytes, &lane->payload_due);
    if (fault) {
        reject(lane, fault);
        return;
    }
    switch ((enum frame_kind)frame->kind) {
    case FRAME_RTS:
        peer->rts_lane = lane;
        receive_on_envelope(lane, frame, payload, bytes);
        break;
    case FRAME_DATA:
        on_data(lane, payload, bytes);
        break;
    case FRAME_DATA_ABORT:
        on_data_abort(lane, frame->data_abort.error);
        break;
    case FRAME_CTS:
        send_on_cts(peer, frame);
        break;
    case FRAME_DATA_FIRST:
        if (!receive_on_data_first(lane, frame, payload, bytes))
            reject(lane, "it sent another payload than was asked for");
        break;
    case FRAME_FIN:
        send_on_fin(peer, frame);
        break;
    case FRAME_CANCEL:
        on_cancel(peer, frame);
        break;
    case FRAME_RTS_ABORT:
        on_rts_abort(peer, frame);
        break;
    case FRAME_ACTIVE_MESSAGE:
        am_on_first_frame(lane, frame, payload, bytes);
        break;
    case FRAME_FINALIZE_QUERY:
        finalize_query_on_query(peer, frame);
        break;
    case FRAME_FINALIZE_ANSWER:
        on_finalize_answer(peer, frame, payload, bytes);
        break;
    case FRAME_DISCONNECT:
        peer_on_disconnect(lane);
        break;
    case FRAME_SLOT_SUBSCRIBE:
        slot_writer_on_subscribe(lane);
        break;
    case FRAME_SLOT_GRANT:
    case FRAME_SLOT_WAKE:
    case FRAME_SLOT_SWEEP:
        slot_reader_on_frame(lane, frame);
        break;
    case FRAME_EAGER: /* a valid one does not come here */
    case FRAME_CREDIT:
        break;
    }
}

static void on_received(struct channel *channel, const void *header, const void *payload, size_t bytes)
{
    struct lane *lane = channel->owner;
    const struct frame *frame = header;
    lane->peer->frames_received++;
    lane->peer->credit += (int64_t)frame->credit * CREDIT_UNIT;
    if (likely(frame->kind == FRAME_EAGER && frame_is_valid_eager(frame, bytes, lane->payload_due))) {
        lane->payload_due = frame->length - bytes;
        receive_on_envelope(lane, frame, payload, bytes);
    } else {
        dispatch_other_frame(lane, frame, payload, bytes);
    }
}

static void on_get_done(struct channel *channel, void *cookie, bool succeeded)
{
    struct peer *peer = ((struct lane *)channel->owner)->peer;
    receive_on_direct_copy_done(cookie, succeeded);
    finalize_query_answer(peer);
}

static void *on_place(struct channel *channel, size_t bytes)
{
    struct lane *lane = channel->owner;
    if (bytes != lane->payload_due) {
        reject(lane, "it attached another number of bytes than it had announced");
        return NULL;
    }
    lane->payload_due = 0;
    return receive_place_zcopy(lane, bytes);
}

static void on_zcopy_done(struct channel *channel, const void *payload, size_t bytes)
{
    struct lane *lane = channel->owner;
    struct transfer *receive = lane->zcopy_receive;
    lane->zcopy_receive = NULL;
    if (receive)
        on_get_done(channel, receive, true);
    else
        on_data(lane, payload, bytes);
}

const struct channel_events frame_dispatch_events = {.accepted = on_accepted,
                                                     .received = on_received,
                                                     .place = on_place,
                                                     .zcopy_done = on_zcopy_done,
                                                     .get_done = on_get_done,
                                                     .silent = on_silent,
                                                     .closed = on_closed};
