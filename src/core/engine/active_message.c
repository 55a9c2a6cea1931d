#include "core/engine/active_message.h"

#include "base/memory.h"
#include "core/engine/control_frame.h"
#include "core/engine/engine_state.h"
#include "core/engine/payload_memcpy.h"

#include <assert.h>

/* One that takes several frames, while they arrive. */
struct partial_am {
    enum am_kind kind;
    size_t length, arrived;
    unsigned char bytes[];
};

void am_register(struct engine *engine, enum am_kind kind, am_handler *handler)
{
    engine->am_handlers[kind] = handler;
}

static struct frame first_frame(enum am_kind kind, size_t length)
{
    return (struct frame){.kind = FRAME_ACTIVE_MESSAGE, .active_message.kind = kind, .length = length};
}

/* The usual case: the whole message fits in one frame, for which there is room now. */
static bool write_at_once(struct peer *peer, enum am_kind kind, const void *head, size_t head_bytes,
                          const void *body, size_t body_bytes)
{
    struct frame_space space;
    size_t length = head_bytes + body_bytes;
    if (peer->is_lost || peer->queue || !peer_reserve(peer, length, &space) || space.payload_bytes != length)
        return false;
    payload_copy(space.payload, head, head_bytes);
    payload_copy((char *)space.payload + head_bytes, body, body_bytes);
    peer_commit(peer, &space, first_frame(kind, length));
    return true;
}

void am_send(struct process *process, enum am_kind kind, const void *head, size_t head_bytes,
             const void *body, size_t body_bytes)
{
    if (!process_is_live(process))
        return;
    struct peer *peer = peer_of(process);
    if (likely(write_at_once(peer, kind, head, head_bytes, body, body_bytes)))
        peer_flush_if_busy(peer);
    else
        control_frame_send_payload(peer, first_frame(kind, head_bytes + body_bytes), head, head_bytes, body,
                                   body_bytes);
}

void am_send_batched(struct process *process, enum am_kind kind, const void *head, size_t head_bytes,
                     const void *body, size_t body_bytes)
{
    if (!process_is_live(process))
        return;
    struct peer *peer = peer_of(process);
    if (peer->lane && peer->lane->channel->operations->flush)
        control_frame_send_batched(peer, first_frame(kind, head_bytes + body_bytes), head, head_bytes, body,
                                   body_bytes);
    else
        am_send(process, kind, head, head_bytes, body, body_bytes);
}

static void deliver(struct process *sender, enum am_kind kind, const void *bytes, size_t length)
{
    if (sender->engine->am_handlers[kind])
        sender->engine->am_handlers[kind](sender, bytes, length);
}

void am_on_first_frame(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    if (bytes == frame->length) {
        deliver(lane->peer->process, frame->active_message.kind, payload, bytes);
        return;
    }
    lane->active_message = memory_allocate(sizeof *lane->active_message + frame->length);
    *lane->active_message = (struct partial_am){.kind = frame->active_message.kind, .length = frame->length};
    am_on_data(lane, payload, bytes);
}

void am_on_data(struct lane *lane, const void *payload, size_t bytes)
{
    struct partial_am *message = lane->active_message;
    assert(message->arrived + bytes <= message->length);
    memcpy(message->bytes + message->arrived, payload, bytes);
    message->arrived += bytes;
    if (message->arrived < message->length)
        return;
    lane->active_message = NULL;
    deliver(lane->peer->process, message->kind, message->bytes, message->length);
    free(message);
}
