#include "core/engine/active_message.h"

#include "base/memory.h"
#include "core/engine/peer.h"
#include "core/engine/state.h"

#include <assert.h>

struct partial_am {
    enum am_kind kind;
    size_t length, arrived;
    unsigned char bytes[];
};

void am_register(struct engine *engine, enum am_kind kind, am_handler *listener)
{
    engine->am_handlers[kind] = listener;
}

void am_send(struct process *process, enum am_kind kind, const void *head, size_t head_bytes,
             const void *body, size_t body_bytes)
{
    struct frame frame = {.kind = FRAME_ACTIVE_MESSAGE, .tag = kind, .length = head_bytes + body_bytes};
    if (process_is_live(process))
        peer_post(peer_of(process), frame, head, head_bytes, body, body_bytes);
}

static void deliver(struct process *sender, unsigned kind, const void *bytes, size_t length)
{
    if (sender->engine->am_handlers[kind])
        sender->engine->am_handlers[kind](sender, bytes, length);
}

void am_receive(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    if (bytes == frame->length) {
        deliver(lane->peer->process, (unsigned)frame->tag, payload, bytes);
        return;
    }
    lane->notice = memory_allocate(sizeof *lane->notice + frame->length);
    *lane->notice = (struct partial_am){.kind = frame->tag, .length = frame->length};
    am_continue(lane, payload, bytes);
}

void am_continue(struct lane *lane, const void *payload, size_t bytes)
{
    struct partial_am *notice = lane->notice;
    assert(notice->arrived + bytes <= notice->length);
    memcpy(notice->bytes + notice->arrived, payload, bytes);
    notice->arrived += bytes;
    if (notice->arrived < notice->length)
        return;
    lane->notice = NULL;
    deliver(lane->peer->process, notice->kind, notice->bytes, notice->length);
    free(notice);
}
