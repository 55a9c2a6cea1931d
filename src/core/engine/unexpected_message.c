#include "core/engine/unexpected_message.h"

#include "core/engine/control_frame.h"
#include "core/engine/engine_state.h"
#include "core/engine/payload_memcpy.h"
#include "core/runtime/free_list.h"

enum { POOLED_PAYLOAD = 128 }; /* a message with no more than this comes from a free list */

static size_t room_for(const struct frame *frame)
{
    return frame->kind == FRAME_RTS ? sizeof(struct channel_region) : frame->length;
}

static void refuse(struct process *sender, const struct frame *frame, int error)
{
    if (frame_needs_answer(frame))
        control_frame_send(sender, (struct frame){.kind = FRAME_FIN,
                                                  .flags = error ? 0 : FRAME_REFUSED,
                                                  .send_id = frame->send_id,
                                                  .fin.error = error});
}

static void return_credit(struct process *sender, const struct frame *frame)
{
    if (frame->kind == FRAME_EAGER && sender->peer && sender->peer->lane)
        peer_return_credit(sender->peer, frame->length);
}

static struct unexpected *allocate(struct engine *engine, size_t room)
{
    if (room <= POOLED_PAYLOAD)
        return free_list_take(&engine->small_messages, sizeof(struct unexpected) + POOLED_PAYLOAD);
    return memory_allocate(sizeof(struct unexpected) + room);
}

void unexpected_keep(struct context *context, struct lane *lane, const struct frame *frame,
                     const void *payload, size_t bytes)
{
    if (unlikely(context->error || context->retired)) {
        refuse(lane->peer->process, frame, context->error);
        return_credit(lane->peer->process, frame);
        return;
    }
    size_t room = room_for(frame);
    struct unexpected *message = allocate(lane->peer->engine, room);
    message->entry.source = frame->source;
    message->entry.tag = frame->tag;
    message->frame = *frame;
    message->sender = process_retain(lane->peer->process);
    message->error = frame->flags & FRAME_ERROR ? frame->message_error : MPI_SUCCESS;
    message->arrived = bytes;
    message->lane = bytes < room ? lane : NULL;
    lane->message = bytes < room ? message : NULL;
    payload_copy(message->payload, payload, bytes);
    match_append(&context->unexpected, &message->entry);
}

void unexpected_on_data(struct lane *lane, const void *payload, size_t bytes)
{
    struct unexpected *message = lane->message;
    assert(message->arrived + bytes <= message->frame.length);
    long_copy(message->payload + message->arrived, payload, bytes);
    message->arrived += bytes;
    if (message->arrived == message->frame.length) {
        message->lane = NULL;
        lane->message = NULL;
    }
}

void unexpected_free(struct unexpected *message)
{
    struct engine *engine = message->sender->engine;
    if (message->lane)
        message->lane->message = NULL;
    return_credit(message->sender, &message->frame);
    process_release(message->sender);
    if (room_for(&message->frame) <= POOLED_PAYLOAD)
        free_list_put(&engine->small_messages, message);
    else
        free(message);
}

void unexpected_claim(struct context *context, struct unexpected *message)
{
    match_remove(&context->unexpected, &message->entry);
    match_append(&context->engine->claimed, &message->entry);
}

void unexpected_unclaim(struct unexpected *message)
{
    match_remove(&message->sender->engine->claimed, &message->entry);
}

void unexpected_drop(struct context *context, struct unexpected *message, int error)
{
    match_remove(&context->unexpected, &message->entry);
    refuse(message->sender, &message->frame, error);
    unexpected_free(message);
}

void unexpected_drop_all(struct context *context)
{
    while (context->unexpected.head)
        unexpected_drop(context, container_of(context->unexpected.head, struct unexpected, entry),
                        context->error);
}

static struct unexpected *find_by_send_id(const struct match_queue *queue, const struct peer *peer,
                                          uint32_t send_id)
{
    for (struct match_entry *entry = queue->head; entry; entry = entry->next) {
        struct unexpected *message = container_of(entry, struct unexpected, entry);
        if (message->sender == peer->process && frame_needs_answer(&message->frame) &&
            message->frame.send_id == send_id)
            return message;
    }
    return NULL;
}

void unexpected_on_cancel(struct context *context, struct peer *peer, const struct frame *frame)
{
    struct unexpected *message = find_by_send_id(&context->unexpected, peer, frame->send_id);
    if (!message)
        return;
    match_remove(&context->unexpected, &message->entry);
    unexpected_free(message);
    control_frame_send(
        peer->process,
        (struct frame){.kind = FRAME_FIN, .flags = FRAME_CANCELLED, .send_id = frame->send_id});
}

/* The RTS stays in the queue, so that a later message does not take its receive. */
bool unexpected_on_rts_abort(struct context *context, struct peer *peer, const struct frame *frame)
{
    struct unexpected *message = context ? find_by_send_id(&context->unexpected, peer, frame->send_id) : NULL;
    if (!message)
        message = find_by_send_id(&peer->engine->claimed, peer, frame->send_id);
    if (message && message->frame.kind == FRAME_RTS)
        message->error = frame->rts_abort.error;
    return message;
}

void unexpected_free_claimed(struct engine *engine)
{
    for (struct match_entry *entry = engine->claimed.head, *next; entry; entry = next) {
        next = entry->next;
        struct unexpected *message = container_of(entry, struct unexpected, entry);
        unexpected_unclaim(message);
        unexpected_free(message);
    }
}
