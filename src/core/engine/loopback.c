#include "core/engine/loopback.h"

#include "base/memory.h"
#include "core/runtime/progress.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { PIECE_BYTES = 64 * 1024, MOST_WAITING_BYTES = 1024 * 1024 };
enum { REGION_ADDRESS, REGION_WITHDRAWALS };

struct piece {
    struct piece *prev, *next;
    size_t bytes;
    unsigned char header[FRAME_HEADER_BYTES];
    unsigned char payload[];
};

static struct {
    struct channel channel;
    const struct channel_events *events;
    struct work_item delivery;
    struct piece *reserved, *waiting;
    size_t waiting_bytes;
    uint64_t withdrawals;
} loopback;

static struct piece *take_oldest(void)
{
    struct piece *piece = loopback.waiting;
    DL_DELETE(loopback.waiting, piece);
    loopback.waiting_bytes -= sizeof *piece + piece->bytes;
    return piece;
}

static void deliver(UNUSED struct work_item *work)
{
    while (loopback.waiting) {
        struct piece *piece = take_oldest();
        loopback.events->received(&loopback.channel, piece->header, piece->payload, piece->bytes);
        free(piece);
    }
}

static bool reserve(UNUSED struct channel *channel, size_t wanted, struct frame_space *space)
{
    if (loopback.waiting_bytes > MOST_WAITING_BYTES)
        return false;
    size_t bytes = wanted < PIECE_BYTES ? wanted : PIECE_BYTES;
    struct piece *piece = loopback.reserved = memory_resize(loopback.reserved, 1, sizeof *piece + bytes);
    piece->bytes = bytes;
    *space = (struct frame_space){piece->header, piece->payload, bytes};
    return true;
}

static void commit(UNUSED struct channel *channel)
{
    DL_APPEND(loopback.waiting, loopback.reserved);
    loopback.waiting_bytes += sizeof(struct piece) + loopback.reserved->bytes;
    loopback.reserved = NULL;
    progress_defer(&loopback.delivery);
}

static bool register_buffer(UNUSED struct channel *channel, const void *buffer, UNUSED size_t bytes,
                            struct region *region)
{
    *region =
        (struct region){{[REGION_ADDRESS] = (uintptr_t)buffer, [REGION_WITHDRAWALS] = loopback.withdrawals}};
    return true;
}

static bool deregister_buffer(UNUSED struct channel *channel, UNUSED const struct region *region,
                              bool get_done)
{
    loopback.withdrawals += !get_done;
    return true;
}

static enum get_result get(UNUSED struct channel *channel, const struct region *region, void *destination,
                           size_t bytes, UNUSED void *cookie)
{
    if (region->words[REGION_WITHDRAWALS] != loopback.withdrawals)
        return GET_REFUSED;
    memmove(destination, (const void *)(uintptr_t)region->words[REGION_ADDRESS], bytes);
    return GET_DONE;
}

static void close_channel(UNUSED struct channel *channel)
{
    while (loopback.waiting)
        free(take_oldest());
}

struct channel *loopback_connect(const struct channel_events *events, void *owner)
{
    static const struct channel_operations operations = {.reserve = reserve,
                                                         .commit = commit,
                                                         .register_buffer = register_buffer,
                                                         .deregister_buffer = deregister_buffer,
                                                         .get = get,
                                                         .close = close_channel};
    loopback.channel =
        (struct channel){.operations = &operations, .owner = owner, .eager_limit = PIECE_BYTES};
    loopback.events = events;
    loopback.delivery.run = deliver;
    return &loopback.channel;
}
