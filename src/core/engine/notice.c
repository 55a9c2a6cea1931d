#include "core/engine/notice.h"

#include "base/memory.h"
#include "core/engine/peer.h"

#include <assert.h>

struct partial_notice {
    enum notice_kind kind;
    size_t length, arrived;
    unsigned char bytes[];
};

static notice_listener *listeners[NOTICE_KINDS];

void notice_listen(enum notice_kind kind, notice_listener *listener)
{
    listeners[kind] = listener;
}

void notice_send(struct process *process, enum notice_kind kind, const void *head, size_t head_bytes,
                 const void *body, size_t body_bytes)
{
    struct frame frame = {.kind = FRAME_NOTICE, .tag = kind, .length = head_bytes + body_bytes};
    if (process->state == PROCESS_LIVE)
        peer_post(peer_of(process), frame, head, head_bytes, body, body_bytes);
}

static void deliver(struct process *sender, unsigned kind, const void *bytes, size_t length)
{
    if (listeners[kind])
        listeners[kind](sender, bytes, length);
}

void notice_hear(struct lane *lane, const struct frame *frame, const void *payload, size_t bytes)
{
    if (bytes == frame->length) {
        deliver(lane->peer->process, (unsigned)frame->tag, payload, bytes);
        return;
    }
    lane->notice = memory_allocate(sizeof *lane->notice + frame->length);
    *lane->notice = (struct partial_notice){.kind = frame->tag, .length = frame->length};
    notice_continue(lane, payload, bytes);
}

void notice_continue(struct lane *lane, const void *payload, size_t bytes)
{
    struct partial_notice *notice = lane->notice;
    assert(notice->arrived + bytes <= notice->length);
    memcpy(notice->bytes + notice->arrived, payload, bytes);
    notice->arrived += bytes;
    if (notice->arrived < notice->length)
        return;
    lane->notice = NULL;
    deliver(lane->peer->process, notice->kind, notice->bytes, notice->length);
    free(notice);
}
