#include "core/engine/loopback.h"

#include "base/memory.h"
#include "core/progress/progress.h"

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

static struct loopback *loopback_of(struct channel *channel)
{
    return container_of(channel, struct loopback, channel);
}

static struct piece *take_oldest(struct loopback *loopback)
{
    struct piece *piece = loopback->waiting;
    DL_DELETE(loopback->waiting, piece);
    loopback->waiting_bytes -= sizeof *piece + piece->bytes;
    return piece;
}

static void deliver(struct work_item *work)
{
    struct loopback *loopback = container_of(work, struct loopback, delivery);
    while (loopback->waiting) {
        struct piece *piece = take_oldest(loopback);
        loopback->events->received(&loopback->channel, piece->header, piece->payload, piece->bytes);
        free(piece);
    }
}

static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct loopback *loopback = loopback_of(channel);
    if (loopback->waiting_bytes > MOST_WAITING_BYTES)
        return false;
    size_t bytes = wanted < PIECE_BYTES ? wanted : PIECE_BYTES;
    struct piece *piece = loopback->reserved = memory_resize(loopback->reserved, 1, sizeof *piece + bytes);
    piece->bytes = bytes;
    *space = (struct frame_space){piece->header, piece->payload, bytes};
    return true;
}

static void commit(struct channel *channel)
{
    struct loopback *loopback = loopback_of(channel);
    DL_APPEND(loopback->waiting, loopback->reserved);
    loopback->waiting_bytes += sizeof(struct piece) + loopback->reserved->bytes;
    loopback->reserved = NULL;
    progress_defer(loopback->progress, &loopback->delivery);
}

static bool register_buffer(struct channel *channel, const void *buffer, UNUSED size_t bytes,
                            struct region *region)
{
    struct loopback *loopback = loopback_of(channel);
    *region =
        (struct region){{[REGION_ADDRESS] = (uintptr_t)buffer, [REGION_WITHDRAWALS] = loopback->withdrawals}};
    return true;
}

static bool deregister_buffer(struct channel *channel, UNUSED const struct region *region, bool get_done)
{
    struct loopback *loopback = loopback_of(channel);
    loopback->withdrawals += !get_done;
    return true;
}

static enum get_result get(struct channel *channel, const struct region *region, void *destination,
                           size_t bytes, UNUSED void *cookie)
{
    struct loopback *loopback = loopback_of(channel);
    if (region->words[REGION_WITHDRAWALS] != loopback->withdrawals)
        return GET_REFUSED;
    memmove(destination, (const void *)(uintptr_t)region->words[REGION_ADDRESS], bytes);
    return GET_DONE;
}

static void close_channel(struct channel *channel)
{
    struct loopback *loopback = loopback_of(channel);
    while (loopback->waiting)
        free(take_oldest(loopback));
    free(loopback->reserved);
    loopback->reserved = NULL;
}

struct channel *loopback_connect(struct loopback *loopback, struct progress *progress,
                                 const struct channel_events *events, void *owner)
{
    static const struct channel_operations operations = {.reserve = reserve,
                                                         .commit = commit,
                                                         .register_buffer = register_buffer,
                                                         .deregister_buffer = deregister_buffer,
                                                         .get = get,
                                                         .close = close_channel};
    loopback->channel =
        (struct channel){.operations = &operations, .owner = owner, .eager_limit = PIECE_BYTES};
    loopback->progress = progress;
    loopback->events = events;
    loopback->delivery.run = deliver;
    return &loopback->channel;
}
