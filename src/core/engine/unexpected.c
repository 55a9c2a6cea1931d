#include "core/engine/unexpected.h"

#include "core/engine/payload_copy.h"
#include "core/engine/state.h"
#include "core/runtime/free_list.h"

enum { POOLED_PAYLOAD = 128 };

static size_t room_for(const struct frame *frame)
{
    return frame->kind == FRAME_RTS ? sizeof(struct region) : frame->length;
}

static void turn_away(struct process *sender, const struct frame *frame, int error)
{
    if (frame->kind == FRAME_RTS || (frame->flags & FRAME_SYNCHRONOUS))
        peer_tell(sender, (struct frame){.kind = FRAME_FIN,
                                         .flags = error ? 0 : FRAME_REFUSED,
                                         .number = frame->number,
                                         .tag = error});
}

static void repay(struct process *sender, const struct frame *frame)
{
    if (frame->kind == FRAME_EAGER && sender->peer && sender->peer->lane)
        peer_repay(sender->peer, frame->length);
}

void unexpected_keep(struct context *context, struct lane *lane, const struct frame *frame,
                     const void *payload, size_t bytes)
{
    if (unlikely(context->error || context->retired)) {
        turn_away(lane->peer->process, frame, context->error);
        repay(lane->peer->process, frame);
        return;
    }
    size_t room = room_for(frame);
    struct unexpected *message = room <= POOLED_PAYLOAD ? free_list_take(&lane->peer->engine->small_messages,
                                                                         sizeof *message + POOLED_PAYLOAD)
                                                        : memory_allocate(sizeof *message + room);
    message->entry.source = frame->source;
    message->entry.tag = frame->tag;
    message->frame = *frame;
    message->sender = process_retain(lane->peer->process);
    message->error = frame->flags & FRAME_ERROR ? (int)frame->number : MPI_SUCCESS;
    message->arrived = bytes;
    message->lane = bytes < room ? lane : NULL;
    lane->message = bytes < room ? message : NULL;
    payload_copy(message->payload, payload, bytes);
    match_append(&context->unexpected, &message->entry);
}

void unexpected_continue(struct lane *lane, const void *payload, size_t bytes)
{
    struct unexpected *message = lane->message;
    assert(message->arrived + bytes <= message->frame.length);
    memcpy(message->payload + message->arrived, payload, bytes);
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
    repay(message->sender, &message->frame);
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
    turn_away(message->sender, &message->frame, error);
    unexpected_free(message);
}

void unexpected_drop_all(struct context *context)
{
    while (context->unexpected.head)
        unexpected_drop(context, (struct unexpected *)context->unexpected.head, context->error);
}

static struct unexpected *find_by_number(const struct match_queue *queue, const struct peer *peer,
                                         uint32_t number)
{
    for (struct match_entry *entry = queue->head; entry; entry = entry->next) {
        struct unexpected *message = (struct unexpected *)entry;
        if (message->sender == peer->process && message->frame.number == number &&
            (message->frame.kind == FRAME_RTS || (message->frame.flags & FRAME_SYNCHRONOUS)))
            return message;
    }
    return NULL;
}

void unexpected_hear_cancel(struct peer *peer, const struct frame *frame)
{
    struct context *context = context_find(peer->engine, frame->context);
    struct unexpected *message = context ? find_by_number(&context->unexpected, peer, frame->number) : NULL;
    if (!message)
        return;
    match_remove(&context->unexpected, &message->entry);
    unexpected_free(message);
    peer_tell(peer->process,
              (struct frame){.kind = FRAME_FIN, .flags = FRAME_CANCELLED, .number = frame->number});
}

/* The offer stays in the queue, so that a later message does not take its receive. */
bool unexpected_hear_withdraw(struct peer *peer, const struct frame *frame)
{
    struct context *context = context_find(peer->engine, frame->context);
    struct unexpected *message = context ? find_by_number(&context->unexpected, peer, frame->number) : NULL;
    if (!message)
        message = find_by_number(&peer->engine->claimed, peer, frame->number);
    if (message && message->frame.kind == FRAME_RTS)
        message->error = frame->tag;
    return message;
}

void unexpected_free_claimed(struct engine *engine)
{
    while (engine->claimed.head) {
        struct unexpected *message = container_of(engine->claimed.head, struct unexpected, entry);
        unexpected_unclaim(message);
        unexpected_free(message);
    }
}
