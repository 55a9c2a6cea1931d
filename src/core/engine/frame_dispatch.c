#include "core/engine/frame_dispatch.h"

#include "core/engine/active_message.h"
#include "core/engine/engine.h"
#include "core/engine/finalize_query.h"
#include "core/engine/frame_check.h"
#include "core/engine/receive.h"
#include "core/engine/send.h"
#include "core/engine/state.h"
#include "core/engine/unexpected.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *accepted(struct transport *transport, struct channel *channel, struct process_id id)
{
    struct engine *engine = transport->owner;
    struct process *process = process_get(engine, id);
    struct lane *lane = process_is_live(process) ? peer_add_lane(peer_of(process), channel) : NULL;
    process_release(process);
    return lane;
}

static void note_problem(const struct process *process, const struct channel *channel)
{
    char text[sizeof process->engine->first_problem];
    snprintf(text, sizeof text, "the connection to %s: %s", process_name(process), channel->error_text);
    if (!process->engine->has_problem) {
        memcpy(process->engine->first_problem, text, sizeof text);
        process->engine->has_problem = true;
    }
    /* A peer's end causes these, and is reported by others. Any other cause may be known only here, whereas
     * it may be the peer that has to end for it. */
    bool may_be_peers_end =
        channel->error == ECONNRESET || channel->error == ECONNREFUSED || channel->error == EPIPE;
    if (!may_be_peers_end)
        dprintf(STDERR_FILENO, "exeunt: %s has lost %s\n", process_name(process->engine->self), text);
}

static void closed(struct channel *channel)
{
    struct lane *lane = channel->owner;
    struct peer *peer = lane->peer;
    bool agreed = lane->said_goodbye || lane->heard_goodbye;
    if (agreed && !(peer->lane == lane && peer->queue)) {
        peer_close_lane(lane);
        return;
    }
    /* The other lanes stay, since what the peer had sent may lie in one of them. */
    bool news = !peer->lost && !agreed;
    if (news && channel->error)
        note_problem(peer->process, channel);
    peer_lose(peer);
    peer_close_lane(lane);
    /* During the wait in MPI_Finalize, the peer may have passed it; if not, it reports the loss itself. */
    if (news && !peer->engine->is_finalizing && peer->engine->setup.channel_lost)
        peer->engine->setup.channel_lost(peer->process);
}

/* Nothing more can be believed of the channel, so it counts as broken. */
static COLD void reject(struct lane *lane, const char *reason)
{
    lane->channel->error = EPROTO;
    lane->channel->error_text = reason;
    closed(lane->channel);
}

static void hear_more(struct lane *lane, const void *payload, size_t bytes)
{
    if (lane->transfer)
        receive_continue(lane->transfer, payload, bytes);
    else if (lane->message)
        unexpected_continue(lane, payload, bytes);
    else if (lane->notice)
        am_continue(lane, payload, bytes);
}

static void hear_break(struct lane *lane, int error)
{
    if (lane->transfer) {
        receive_abandon(lane->transfer, error);
    } else if (lane->message) {
        lane->message->error = error;
        lane->message->lane = NULL;
        lane->message = NULL;
    } else {
        free(lane->notice);
        lane->notice = NULL;
    }
}

static __attribute__((noinline)) void hear_other(struct lane *lane, const struct frame *frame,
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
        peer->inbound = lane;
        receive_hear_envelope(lane, frame, payload, bytes);
        break;
    case FRAME_DATA:
        hear_more(lane, payload, bytes);
        break;
    case FRAME_BREAK:
        hear_break(lane, frame->tag);
        break;
    case FRAME_CTS:
        send_hear_accept(peer, frame);
        break;
    case FRAME_DATA_FIRST:
        if (!receive_hear_begin(lane, frame, payload, bytes))
            reject(lane, "it sent another payload than was asked for");
        break;
    case FRAME_FIN:
        send_hear_done(peer, frame);
        break;
    case FRAME_CANCEL:
        unexpected_hear_cancel(peer, frame);
        break;
    case FRAME_WITHDRAW:
        receive_hear_withdraw(peer, frame);
        break;
    case FRAME_ACTIVE_MESSAGE:
        am_receive(lane, frame, payload, bytes);
        break;
    case FRAME_QUERY:
        finalize_query_hear_query(peer, frame);
        break;
    case FRAME_FINALIZING:
        finalize_query_hear_answer(peer, frame, payload, bytes);
        break;
    case FRAME_GOODBYE:
        peer_hear_goodbye(lane);
        break;
    case FRAME_EAGER: /* a valid one does not come here */
    case FRAME_CREDIT:
        break;
    }
}

static void received(struct channel *channel, const void *header, const void *payload, size_t bytes)
{
    struct lane *lane = channel->owner;
    const struct frame *frame = header;
    lane->peer->credit += (int64_t)frame->credit * CREDIT_UNIT;
    if (likely(frame->kind == FRAME_EAGER && frame_is_valid_eager(frame, bytes, lane->payload_due))) {
        lane->payload_due = frame->length - bytes;
        receive_hear_envelope(lane, frame, payload, bytes);
    } else {
        hear_other(lane, frame, payload, bytes);
    }
}

static void get_done(struct channel *channel, void *cookie, bool succeeded)
{
    struct peer *peer = ((struct lane *)channel->owner)->peer;
    receive_fetched(cookie, succeeded);
    finalize_query_answer(peer);
}

static void *place(struct channel *channel, size_t bytes)
{
    struct lane *lane = channel->owner;
    if (bytes != lane->payload_due) {
        reject(lane, "it attached another number of bytes than it had announced");
        return NULL;
    }
    lane->payload_due = 0;
    return receive_place(lane, bytes);
}

static void zcopy_done(struct channel *channel, const void *attachment, size_t bytes)
{
    struct lane *lane = channel->owner;
    struct transfer *placed = lane->placed;
    lane->placed = NULL;
    if (placed)
        get_done(channel, placed, true);
    else
        hear_more(lane, attachment, bytes);
}

const struct channel_events frame_dispatch_events = {.accepted = accepted,
                                                     .received = received,
                                                     .place = place,
                                                     .zcopy_done = zcopy_done,
                                                     .get_done = get_done,
                                                     .closed = closed};
