#include "core/engine/control_frame.h"

#include "base/memory.h"
#include "core/engine/engine_state.h"
#include "core/progress/progress_thread.h"

#include <sys/uio.h>
#include <utlist.h>

struct control_frame {
    struct send_queue_item item;
    struct frame frame;      /* the next to be written */
    struct iovec head, body; /* what is left of the payload */
    unsigned char copy[];    /* of the payload, while it is queued */
};

static size_t take_from(struct iovec *part, unsigned char *to, size_t max_bytes)
{
    size_t bytes = part->iov_len < max_bytes ? part->iov_len : max_bytes;
    if (bytes) {
        memcpy(to, part->iov_base, bytes);
        part->iov_base = (char *)part->iov_base + bytes;
        part->iov_len -= bytes;
    }
    return bytes;
}

static void take_payload(struct control_frame *control, unsigned char *to, size_t bytes)
{
    size_t head_bytes = take_from(&control->head, to, bytes);
    take_from(&control->body, to + head_bytes, bytes - head_bytes);
}

static size_t payload_left(const struct control_frame *control)
{
    return control->head.iov_len + control->body.iov_len;
}

/* Whatever is sent from now on makes a new connection, which starts afresh. */
static void on_disconnect_written(struct peer *peer)
{
    for (struct lane *lane = peer->lanes; lane; lane = lane->next)
        lane->has_sent_disconnect = true;
    peer->lane = NULL;
    peer->credit = peer->engine->initial_credit;
    peer->finalize_query.awaits_answer = false;
    peer_mark_busy(peer);
}

static bool write_control_frame(struct send_queue_item *item, struct peer *peer)
{
    struct control_frame *control = container_of(item, struct control_frame, item);
    struct frame_space space;
    while (!peer->is_lost) {
        if (!peer_reserve(peer, payload_left(control), &space))
            return false;
        take_payload(control, space.payload, space.payload_bytes);
        peer_commit(peer, &space, control->frame);
        if (control->frame.kind == FRAME_DISCONNECT)
            on_disconnect_written(peer);
        if (!payload_left(control))
            break;
        control->frame = (struct frame){.kind = FRAME_DATA};
    }
    return true;
}

static void free_control_frame(struct send_queue_item *item)
{
    free(container_of(item, struct control_frame, item));
}

static struct send_queue_item *copy_for_queue(struct peer *peer, struct control_frame *control)
{
    size_t bytes = payload_left(control);
    struct control_frame *queued = memory_allocate(sizeof *queued + bytes);
    *queued = (struct control_frame){.item = {.write = write_control_frame, .on_written = free_control_frame},
                                     .frame = control->frame,
                                     .head = {.iov_base = queued->copy, .iov_len = bytes}};
    take_payload(control, queued->copy, bytes);
    /* The peer may need it although the application here makes no further call. */
    if (!peer->holds_progress_thread)
        progress_thread_hold(&peer->engine->progress);
    peer->holds_progress_thread = true;
    return &queued->item;
}

static void write_or_queue(struct peer *peer, struct frame frame, const void *head, size_t head_bytes,
                           const void *body, size_t body_bytes)
{
    struct control_frame control = {.frame = frame,
                                    .head = {.iov_base = (void *)head, .iov_len = head_bytes},
                                    .body = {.iov_base = (void *)body, .iov_len = body_bytes}};
    if (peer->is_lost)
        return;
    if (!peer_may_write_now(peer) || !write_control_frame(&control.item, peer))
        peer_enqueue(peer, copy_for_queue(peer, &control));
}

void control_frame_send_payload(struct peer *peer, struct frame frame, const void *head, size_t head_bytes,
                                const void *body, size_t body_bytes)
{
    write_or_queue(peer, frame, head, head_bytes, body, body_bytes);
    peer_flush_if_busy(peer);
}

void control_frame_send_batched(struct peer *peer, struct frame frame, const void *head, size_t head_bytes,
                                const void *body, size_t body_bytes)
{
    struct channel *channel = peer->lane ? peer->lane->channel : NULL;
    if (channel)
        channel->may_hold_frame = true;
    write_or_queue(peer, frame, head, head_bytes, body, body_bytes);
    if (channel)
        channel->may_hold_frame = false;
}

void control_frame_send(struct process *process, struct frame frame)
{
    if (process_is_live(process))
        control_frame_send_payload(peer_of(process), frame, NULL, 0, NULL, 0);
}

void control_frame_queue_first(struct peer *peer, struct frame frame)
{
    if (peer->is_lost)
        return;
    struct send_queue_item *item = copy_for_queue(peer, &(struct control_frame){.frame = frame});
    DL_PREPEND(peer->queue, item);
}

void control_frame_drop_queued(struct peer *peer)
{
    struct send_queue_item *item, *next;
    DL_FOREACH_SAFE (peer->queue, item, next) {
        if (item->write == write_control_frame) {
            DL_DELETE(peer->queue, item);
            free_control_frame(item);
        }
    }
}
