#include "core/inject/faulty_transport.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/inject/network_faults.h"
#include "core/inject/payload_flip.h"
#include "core/progress/progress_thread.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Every channel takes so much in one frame, whenever it has room at all. */
enum { HELD_PAYLOAD_BYTES = 1024 };
/* Of one channel. Beyond it the sender waits, as for a full socket. */
enum { MAX_HELD_FRAMES = 16384 };

struct held_frame {
    int64_t release;
    size_t payload_bytes;
    struct held_frame *prev, *next;
    struct frame header;
    unsigned char payload[];
};

struct faulty_channel {
    struct channel channel;
    struct channel *inner;
    struct faulty_transport *transport;
    struct process_id peer;
    struct frame_space reserved;
    struct held_frame *reserved_frame; /* NULL if the room is the inner channel's */
    struct held_frame *held;           /* oldest first */
    size_t held_count;
    struct payload_flip flip;
    struct faulty_channel *prev, *next;
};

struct faulty_transport {
    struct transport transport;
    struct transport *inner;
    struct faulty_channel *channels;
};

static bool is_enabled;
static const struct channel_events *engine_events;

static struct faulty_channel *channel_of(struct channel *channel)
{
    return container_of(channel, struct faulty_channel, channel);
}

static struct faulty_transport *transport_of(const struct transport *transport)
{
    return container_of(transport, struct faulty_transport, transport);
}

/* Held frames */

/* The engine reads these fields of a channel by itself. */
static struct channel *mirror(struct faulty_channel *faulty)
{
    faulty->channel.frames_committed = faulty->inner->frames_committed;
    faulty->channel.frames_sent = faulty->inner->frames_sent;
    faulty->channel.error = faulty->inner->error;
    faulty->channel.error_text = faulty->inner->error_text;
    return &faulty->channel;
}

static void remove_oldest(struct faulty_channel *faulty)
{
    struct held_frame *frame = faulty->held;
    DL_DELETE(faulty->held, frame);
    free(frame);
    if (--faulty->held_count == 0)
        progress_thread_release(library_progress);
}

/* Returns whether any frame has gone on. */
static bool release_due_frames(struct faulty_channel *faulty)
{
    struct channel *inner = faulty->inner;
    size_t count_before = faulty->held_count;
    int64_t now = clock_now();
    struct frame_space space;
    while (faulty->held && faulty->held->release <= now &&
           inner->operations->reserve(inner, faulty->held->payload_bytes, &space)) {
        assert(space.payload_bytes == faulty->held->payload_bytes);
        memcpy(space.header, &faulty->held->header, sizeof faulty->held->header);
        if (space.payload_bytes)
            memcpy(space.payload, faulty->held->payload, space.payload_bytes);
        inner->operations->commit(inner);
        remove_oldest(faulty);
    }
    bool has_released = faulty->held_count < count_before;
    if (has_released && inner->operations->flush)
        inner->operations->flush(inner);
    return has_released;
}

/* The channel's operations */

static struct network_endpoint endpoint_of(struct process_id id)
{
    const struct process *process = process_find(library_engine, id);
    return (struct network_endpoint){id, process ? process->contact.host : 0};
}

static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct faulty_channel *faulty = channel_of(channel);
    free(faulty->reserved_frame);
    faulty->reserved_frame = NULL;
    int64_t release = network_faults_frame_release(endpoint_of(faulty->peer));
    if (!release && !faulty->held) {
        if (!faulty->inner->operations->reserve(faulty->inner, wanted, space))
            return false;
    } else if (faulty->held_count < MAX_HELD_FRAMES) {
        size_t bytes = wanted < HELD_PAYLOAD_BYTES ? wanted : HELD_PAYLOAD_BYTES;
        struct held_frame *frame = memory_allocate(sizeof *frame + bytes);
        *frame = (struct held_frame){.release = release, .payload_bytes = bytes};
        *space =
            (struct frame_space){.header = &frame->header, .payload = frame->payload, .payload_bytes = bytes};
        faulty->reserved_frame = frame;
    } else {
        return false;
    }
    faulty->reserved = *space;
    return true;
}

static void commit(struct channel *channel)
{
    struct faulty_channel *faulty = channel_of(channel);
    payload_flip_apply(&faulty->flip, faulty->peer, &faulty->reserved);
    if (!faulty->reserved_frame) {
        faulty->inner->operations->commit(faulty->inner);
        mirror(faulty);
        return;
    }
    DL_APPEND(faulty->held, faulty->reserved_frame);
    faulty->reserved_frame = NULL;
    /* The frame must leave on time although the application computes. */
    if (faulty->held_count++ == 0)
        progress_thread_hold(library_progress);
}

static bool flush(struct channel *channel)
{
    struct faulty_channel *faulty = channel_of(channel);
    bool is_flushed = !faulty->inner->operations->flush || faulty->inner->operations->flush(faulty->inner);
    mirror(faulty);
    return is_flushed && !faulty->held;
}

static bool is_acknowledged(struct channel *channel)
{
    struct faulty_channel *faulty = channel_of(channel);
    const struct channel_operations *inner = faulty->inner->operations;
    return !faulty->held && (!inner->is_acknowledged || inner->is_acknowledged(faulty->inner));
}

/* A process of another job has no wrapper, and may offer its buffer. */
static enum get_result refuse_get(UNUSED struct channel *channel, UNUSED const struct channel_region *region,
                                  UNUSED void *destination, UNUSED size_t bytes, UNUSED void *cookie)
{
    return GET_REFUSED;
}

static void note_peer_polling(struct channel *channel)
{
    struct channel *inner = channel_of(channel)->inner;
    if (inner->operations->note_peer_polling)
        inner->operations->note_peer_polling(inner);
}

static void drain(struct channel *channel)
{
    struct faulty_channel *faulty = channel_of(channel);
    while (faulty->held)
        remove_oldest(faulty);
    faulty->inner->operations->drain(faulty->inner);
}

static void destroy_channel(struct faulty_channel *faulty)
{
    while (faulty->held)
        remove_oldest(faulty);
    DL_DELETE(faulty->transport->channels, faulty);
    free(faulty->reserved_frame);
    free(faulty);
}

static void close_channel(struct channel *channel)
{
    struct faulty_channel *faulty = channel_of(channel);
    faulty->inner->operations->close(faulty->inner);
    destroy_channel(faulty);
}

static struct faulty_channel *create_channel(struct faulty_transport *transport, struct process_id peer)
{
    static const struct channel_operations operations = {.reserve = reserve,
                                                         .commit = commit,
                                                         .flush = flush,
                                                         .is_acknowledged = is_acknowledged,
                                                         .get = refuse_get,
                                                         .note_peer_polling = note_peer_polling,
                                                         .drain = drain,
                                                         .close = close_channel};
    struct faulty_channel *faulty = memory_allocate(sizeof *faulty);
    *faulty =
        (struct faulty_channel){.channel.operations = &operations, .transport = transport, .peer = peer};
    DL_APPEND(transport->channels, faulty);
    return faulty;
}

static void attach(struct faulty_channel *faulty, struct channel *inner)
{
    faulty->inner = inner;
    faulty->channel.eager_limit = inner->eager_limit;
}

/* The inner channel's events */

static void *on_accepted(struct transport *inner_transport, struct channel *inner, struct process_id peer)
{
    struct faulty_transport *transport = inner_transport->owner;
    struct faulty_channel *faulty = create_channel(transport, peer);
    attach(faulty, inner);
    faulty->channel.owner = engine_events->accepted(&transport->transport, &faulty->channel, peer);
    if (faulty->channel.owner)
        return faulty;
    destroy_channel(faulty);
    return NULL;
}

static void on_received(struct channel *inner, const void *header, const void *payload, size_t bytes)
{
    engine_events->received(mirror(inner->owner), header, payload, bytes);
}

static void *on_place(struct channel *inner, size_t bytes)
{
    return engine_events->place(mirror(inner->owner), bytes);
}

static void on_zcopy_done(struct channel *inner, const void *payload, size_t bytes)
{
    engine_events->zcopy_done(mirror(inner->owner), payload, bytes);
}

static void on_silent(struct channel *inner)
{
    engine_events->silent(mirror(inner->owner));
}

static void on_closed(struct channel *inner)
{
    engine_events->closed(mirror(inner->owner));
}

/* The transport's operations */

static bool reaches(const struct transport *transport, const struct contact *peer)
{
    const struct transport *inner = transport_of(transport)->inner;
    return inner->operations->reaches(inner, peer);
}

static struct channel *connect_channel(struct transport *transport, const struct contact *peer, void *owner)
{
    struct transport *inner = transport_of(transport)->inner;
    struct faulty_channel *faulty = create_channel(transport_of(transport), peer->id);
    faulty->channel.owner = owner;
    attach(faulty, inner->operations->connect(inner, peer, faulty));
    return &faulty->channel;
}

static bool release_all_due_frames(struct faulty_transport *transport)
{
    bool has_released = false;
    for (struct faulty_channel *faulty = transport->channels; faulty; faulty = faulty->next) {
        has_released |= faulty->held && release_due_frames(faulty);
        mirror(faulty);
    }
    return has_released;
}

static bool poll_frames(struct transport *transport)
{
    struct transport *inner = transport_of(transport)->inner;
    bool is_busy = inner->operations->poll(inner);
    return release_all_due_frames(transport_of(transport)) || is_busy;
}

static bool poll_connections(struct transport *transport)
{
    struct transport *inner = transport_of(transport)->inner;
    return inner->operations->poll_connections(inner);
}

static bool poll_before_exit(struct transport *transport, bool tells_peers)
{
    struct transport *inner = transport_of(transport)->inner;
    if (!tells_peers)
        release_all_due_frames(transport_of(transport));
    return inner->operations->poll_before_exit && inner->operations->poll_before_exit(inner, tells_peers);
}

static int64_t arm(struct transport *transport)
{
    struct transport *inner = transport_of(transport)->inner;
    /* After this, a frame that is due has found no room, and the inner transport wakes the caller for that.
     */
    int64_t now = clock_now();
    bool has_released = release_all_due_frames(transport_of(transport));
    int64_t timeout = inner->operations->arm(inner);
    for (const struct faulty_channel *faulty = transport_of(transport)->channels; faulty;
         faulty = faulty->next) {
        int64_t release = faulty->held ? faulty->held->release : NEVER;
        if (release != NEVER && release > now && release - now < timeout)
            timeout = release - now;
    }
    return has_released ? 0 : timeout;
}

static void disarm(struct transport *transport)
{
    struct transport *inner = transport_of(transport)->inner;
    inner->operations->disarm(inner);
}

static void close_transport(struct transport *transport)
{
    struct faulty_transport *faulty = transport_of(transport);
    faulty->inner->operations->close(faulty->inner);
    struct faulty_channel *channel, *next;
    DL_FOREACH_SAFE (faulty->channels, channel, next)
        destroy_channel(channel);
    free(faulty);
}

void faulty_transport_enable(void)
{
    is_enabled = true;
}

const struct channel_events *faulty_transport_events(const struct channel_events *events)
{
    static const struct channel_events inner_events = {.accepted = on_accepted,
                                                       .received = on_received,
                                                       .place = on_place,
                                                       .zcopy_done = on_zcopy_done,
                                                       .silent = on_silent,
                                                       .closed = on_closed};
    engine_events = events;
    return is_enabled ? &inner_events : events;
}

struct transport *faulty_transport_wrap(struct transport *transport)
{
    static const struct transport_operations operations = {.reaches = reaches,
                                                           .connect = connect_channel,
                                                           .poll = poll_frames,
                                                           .poll_connections = poll_connections,
                                                           .poll_before_exit = poll_before_exit,
                                                           .arm = arm,
                                                           .disarm = disarm,
                                                           .close = close_transport};
    if (!is_enabled)
        return transport;
    struct faulty_transport *faulty = memory_allocate(sizeof *faulty);
    *faulty = (struct faulty_transport){.transport = {.operations = &operations,
                                                      .descriptor = transport->descriptor,
                                                      .shares_memory = transport->shares_memory,
                                                      .accepts_unpolled = transport->accepts_unpolled},
                                        .inner = transport};
    transport->owner = faulty;
    return &faulty->transport;
}
