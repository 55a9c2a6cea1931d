#include "core/engine/loopback.h"

#include "base/long_copy.h"
#include "base/memory.h"
#include "core/progress/progress.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { MAX_PAYLOAD = 64 * 1024, MAX_WAITING_BYTES = 1024 * 1024 };
enum { REGION_ADDRESS, REGION_GENERATION };

struct loopback_frame {
    struct loopback_frame *prev, *next;
    size_t bytes;
    unsigned char header[FRAME_HEADER_BYTES];
    unsigned char payload[];
};

static struct loopback *loopback_of(struct channel *channel)
{
    return container_of(channel, struct loopback, channel);
}

static struct loopback_frame *take_oldest(struct loopback *loopback)
{
    struct loopback_frame *frame = loopback->waiting;
    DL_DELETE(loopback->waiting, frame);
    loopback->waiting_bytes -= sizeof *frame + frame->bytes;
    return frame;
}

static void deliver(struct work_item *work)
{
    struct loopback *loopback = container_of(work, struct loopback, delivery);
    while (loopback->waiting) {
        struct loopback_frame *frame = take_oldest(loopback);
        loopback->events->received(&loopback->channel, frame->header, frame->payload, frame->bytes);
        free(frame);
    }
}

static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct loopback *loopback = loopback_of(channel);
    if (loopback->waiting_bytes > MAX_WAITING_BYTES)
        return false;
    size_t bytes = wanted < MAX_PAYLOAD ? wanted : MAX_PAYLOAD;
    struct loopback_frame *frame = memory_resize(loopback->reserved, 1, sizeof *frame + bytes);
    loopback->reserved = frame;
    frame->bytes = bytes;
    *space = (struct frame_space){.header = frame->header, .payload = frame->payload, .payload_bytes = bytes};
    return true;
}

static void commit(struct channel *channel)
{
    struct loopback *loopback = loopback_of(channel);
    DL_APPEND(loopback->waiting, loopback->reserved);
    loopback->waiting_bytes += sizeof(struct loopback_frame) + loopback->reserved->bytes;
    loopback->reserved = NULL;
    progress_defer(loopback->progress, &loopback->delivery);
}

static bool register_buffer(struct channel *channel, const void *buffer, UNUSED size_t bytes,
                            struct channel_region *region)
{
    struct loopback *loopback = loopback_of(channel);
    *region = (struct channel_region){
        {[REGION_ADDRESS] = (uintptr_t)buffer, [REGION_GENERATION] = loopback->generation}};
    return true;
}

static bool deregister_buffer(struct channel *channel, UNUSED const struct channel_region *region,
                              bool is_get_done)
{
    /* A get of this buffer may still come. It is refused, with those of all older regions, which then take
     * frames. */
    if (!is_get_done)
        loopback_of(channel)->generation++;
    return true;
}

static enum get_result get(struct channel *channel, const struct channel_region *region, void *destination,
                           size_t bytes, UNUSED void *cookie)
{
    struct loopback *loopback = loopback_of(channel);
    if (region->words[REGION_GENERATION] != loopback->generation)
        return GET_REFUSED;
    long_copy(destination, (const void *)(uintptr_t)region->words[REGION_ADDRESS], bytes);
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

void loopback_open(struct loopback *loopback, struct progress *progress, const struct channel_events *events)
{
    *loopback = (struct loopback){.progress = progress, .events = events, .delivery.run = deliver};
}

struct channel *loopback_connect(struct loopback *loopback, void *owner)
{
    static const struct channel_operations operations = {.reserve = reserve,
                                                         .commit = commit,
                                                         .register_buffer = register_buffer,
                                                         .deregister_buffer = deregister_buffer,
                                                         .get = get,
                                                         .close = close_channel};
    loopback->channel =
        (struct channel){.operations = &operations, .owner = owner, .eager_limit = MAX_PAYLOAD};
    return &loopback->channel;
}
