#include "network.h"

#include "base/memory.h"
#include "core/engine/frame_dispatch.h"
#include "simulation.h"

#include <errno.h>
#include <utlist.h>

enum { MAX_REGISTRATIONS = 256, ZCOPY_THRESHOLD = 2048, GARBAGE = 0xdd };
enum { REGION_IS_ZCOPY, REGION_NUMBER }; /* the words of a region */
enum get_support { GETS_NONE, GETS_AT_ONCE, GETS_LATER, GETS_LATER_BY_SENDERS_WRITE };

struct simulated_frame {
    _Alignas(8) unsigned char header[FRAME_HEADER_BYTES];
    int64_t arrives_at;
    const void *zcopy_source; /* the sender's buffer, which is read only when the frame leaves */
    void *zcopy_payload, *zcopy_destination;
    size_t zcopy_bytes;
    bool is_received; /* only its zero-copy payload is still to come */
    struct simulated_frame *prev, *next;
    size_t bytes;
    unsigned char payload[];
};

struct simulated_get {
    uint64_t registration;
    void *destination, *cookie;
    size_t bytes;
    int64_t ends_at;
    struct simulated_get *next;
};

/* One end of a connection. */
struct simulated_channel {
    struct channel channel;
    int rank;
    struct simulated_channel *remote, *next;
    int64_t accept_at;
    bool awaits_accept, is_broken, is_draining, is_closed;
    struct simulated_frame *reserved;
    struct simulated_frame *held;    /* committed, and still in the sender's memory */
    struct simulated_frame *inbound; /* on their way to this end */
    struct simulated_get *gets;
    const void *registrations[MAX_REGISTRATIONS]; /* NULL once deregistered */
    uint64_t registration_count;
};

static struct network {
    struct transport transports[MAX_RANKS];
    struct simulated_channel *channels;
    struct channel_operations operations;
    enum get_support get_support;
    bool has_zcopy, writes_before_accept;
    int capacity; /* frames, in one direction */
    int max_delay_microseconds;
    size_t max_payload;
    uint32_t eager_limit;
    uint64_t activity;
} network;

static struct simulated_channel *end_of(struct channel *channel)
{
    return container_of(channel, struct simulated_channel, channel);
}

static int rank_of(const struct transport *transport)
{
    return (int)(transport - network.transports);
}

static int64_t after_a_delay(void)
{
    return simulation.now + draw(0, network.max_delay_microseconds) * MICROSECOND;
}

static bool is_connected(const struct simulated_channel *end)
{
    return !end->is_broken && !end->remote->is_closed;
}

static int count_frames(const struct simulated_frame *list)
{
    int count = 0;
    for (; list; list = list->next)
        count++;
    return count;
}

static void drop_frames_after(struct simulated_frame **list, int kept)
{
    struct simulated_frame *frames = *list;
    *list = NULL;
    for (int index = 0; frames; index++) {
        struct simulated_frame *frame = frames;
        frames = frame->next;
        if (index < kept) {
            DL_APPEND(*list, frame);
        } else {
            free(frame->zcopy_payload);
            free(frame);
        }
    }
}

/* Sending */

static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct simulated_channel *end = end_of(channel);
    require(!end->is_closed, "a closed channel was used");
    bool is_ready = network.writes_before_accept || !end->remote->awaits_accept;
    if (!is_ready || count_frames(end->held) + count_frames(end->remote->inbound) >= network.capacity)
        return false;
    size_t bytes = wanted < network.max_payload ? wanted : network.max_payload;
    free(end->reserved);
    end->reserved = memory_zeroed(1, sizeof *end->reserved + bytes);
    end->reserved->bytes = bytes;
    *space = (struct frame_space){
        .header = end->reserved->header, .payload = end->reserved->payload, .payload_bytes = bytes};
    return true;
}

static void send_oldest_held(struct simulated_channel *end)
{
    struct simulated_frame *frame = end->held;
    DL_DELETE(end->held, frame);
    if (network.operations.flush)
        end->channel.frames_sent++;
    network.activity++;
    if (!is_connected(end)) {
        free(frame);
        return;
    }
    if (frame->zcopy_bytes) {
        frame->zcopy_payload = memory_allocate(frame->zcopy_bytes);
        memcpy(frame->zcopy_payload, frame->zcopy_source, frame->zcopy_bytes);
    }
    frame->arrives_at = after_a_delay();
    DL_APPEND(end->remote->inbound, frame);
}

static void commit(struct channel *channel)
{
    struct simulated_channel *end = end_of(channel);
    require(end->reserved, "a frame was committed without being reserved");
    DL_APPEND(end->held, end->reserved);
    end->reserved = NULL;
    if (network.operations.flush)
        channel->frames_committed++;
    else
        send_oldest_held(end);
}

static void commit_zcopy(struct channel *channel, const void *buffer, size_t bytes,
                         struct channel_region *region)
{
    require(bytes <= channel->eager_limit, "a zero-copy payload is above the eager limit");
    end_of(channel)->reserved->zcopy_source = buffer;
    end_of(channel)->reserved->zcopy_bytes = bytes;
    commit(channel);
    *region =
        (struct channel_region){{[REGION_IS_ZCOPY] = true, [REGION_NUMBER] = channel->frames_committed}};
}

static bool flush(struct channel *channel)
{
    struct simulated_channel *end = end_of(channel);
    while (end->held && is_connected(end) && (simulation.is_calm || one_in(3)))
        send_oldest_held(end);
    return !end->held;
}

/* Direct copies */

static bool register_buffer(struct channel *channel, const void *buffer, UNUSED size_t bytes,
                            struct channel_region *region)
{
    struct simulated_channel *end = end_of(channel);
    if (one_in(8) || end->registration_count == MAX_REGISTRATIONS)
        return false;
    *region = (struct channel_region){{[REGION_NUMBER] = end->registration_count}};
    end->registrations[end->registration_count++] = buffer;
    return true;
}

static bool deregister_buffer(struct channel *channel, const struct channel_region *region, bool is_get_done)
{
    struct simulated_channel *end = end_of(channel);
    uint64_t number = region->words[REGION_NUMBER];
    if (region->words[REGION_IS_ZCOPY])
        return channel->frames_sent >= number;
    struct simulated_get *get;
    LL_SEARCH_SCALAR(end->remote->gets, get, registration, number);
    require(!get || !is_get_done, "a get that is under way was taken for done");
    if (get && network.get_support == GETS_LATER_BY_SENDERS_WRITE)
        return false;
    end->registrations[number] = NULL;
    return true;
}

static bool copy_directly(const struct simulated_channel *end, const struct simulated_get *get)
{
    const void *source = end->remote->registrations[get->registration];
    if (!source || !is_connected(end) || one_in(8)) {
        memset(get->destination, GARBAGE, get->bytes);
        return false;
    }
    memcpy(get->destination, source, get->bytes);
    return true;
}

static enum get_result start_get(struct channel *channel, const struct channel_region *region,
                                 void *destination, size_t bytes, void *cookie)
{
    struct simulated_channel *end = end_of(channel);
    struct simulated_get get = {.registration = region->words[REGION_NUMBER],
                                .destination = destination,
                                .cookie = cookie,
                                .bytes = bytes,
                                .ends_at = after_a_delay()};
    if (network.get_support == GETS_AT_ONCE)
        return copy_directly(end, &get) ? GET_DONE : GET_REFUSED;
    struct simulated_get *pending = memory_allocate(sizeof *pending);
    *pending = get;
    LL_APPEND(end->gets, pending);
    return GET_PENDING;
}

static void finish_oldest_get(struct simulated_channel *end)
{
    struct simulated_get get = *end->gets;
    free(end->gets);
    end->gets = get.next;
    frame_dispatch_events.get_done(&end->channel, get.cookie, copy_directly(end, &get));
}

/* Receiving and closing */

static void drain(struct channel *channel)
{
    end_of(channel)->is_draining = true;
}

static void close_channel(struct channel *channel)
{
    struct simulated_channel *end = end_of(channel);
    require(!end->is_closed, "a channel was closed twice");
    end->is_closed = true;
    drop_frames_after(&end->held, 0);
    drop_frames_after(&end->inbound, 0);
    free(end->reserved);
    while (end->gets) {
        struct simulated_get *get = end->gets;
        end->gets = get->next;
        free(get);
    }
    network.activity++;
}

/* A frame with a zero-copy payload takes two calls, between which the connection may break. */
static void deliver_oldest(struct simulated_channel *end)
{
    const struct channel_events *events = &frame_dispatch_events;
    struct simulated_frame *frame = end->inbound;
    DL_DELETE(end->inbound, frame);
    if (frame->is_received) {
        void *place = frame->zcopy_destination ? frame->zcopy_destination : frame->zcopy_payload;
        memmove(place, frame->zcopy_payload, frame->zcopy_bytes);
        events->zcopy_done(&end->channel, place, frame->zcopy_bytes);
    } else {
        events->received(&end->channel, frame->header, frame->payload, frame->bytes);
        if (frame->zcopy_bytes && !end->is_closed) {
            frame->zcopy_destination = events->place(&end->channel, frame->zcopy_bytes);
            frame->is_received = true;
            frame->arrives_at = after_a_delay();
            DL_PREPEND(end->inbound, frame);
            return;
        }
    }
    free(frame->zcopy_payload);
    free(frame);
}

/* Returns whether there was an event. */
static bool raise_one_event(struct simulated_channel *end)
{
    bool is_ending = end->is_draining || !is_connected(end);
    if (end->inbound && (end->is_draining || end->inbound->arrives_at <= simulation.now)) {
        deliver_oldest(end);
    } else if (end->gets && (is_ending || end->gets->ends_at <= simulation.now)) {
        finish_oldest_get(end);
    } else if (is_ending && !end->inbound) {
        frame_dispatch_events.closed(&end->channel);
        require(end->is_closed, "a channel was not closed after the event closed");
    } else {
        return false;
    }
    require(end->channel.error != EPROTO, "a frame was rejected: %s", end->channel.error_text);
    network.activity++;
    return true;
}

static bool poll_frames(struct transport *transport)
{
    bool busy = false;
    for (struct simulated_channel *end = network.channels; end; end = end->next) {
        if (end->rank != rank_of(transport) || end->awaits_accept || end->is_closed)
            continue;
        flush(&end->channel);
        busy |= raise_one_event(end);
    }
    return busy;
}

static bool poll_connections(struct transport *transport)
{
    bool busy = false;
    for (struct simulated_channel *end = network.channels; end; end = end->next) {
        if (end->rank != rank_of(transport) || end->is_closed)
            continue;
        if (end->awaits_accept && (end->accept_at <= simulation.now || end->remote->is_closed)) {
            struct process_id peer = {.world = 1, .rank = (uint64_t)end->remote->rank};
            end->awaits_accept = false;
            end->channel.owner = frame_dispatch_events.accepted(transport, &end->channel, peer);
            if (!end->channel.owner)
                close_channel(&end->channel);
            busy = true;
        } else if (end->is_draining) {
            busy |= raise_one_event(end);
        }
    }
    return busy;
}

/* The transport */

static struct simulated_channel *create_end(int rank)
{
    struct simulated_channel *end = memory_zeroed(1, sizeof *end);
    end->rank = rank;
    end->channel = (struct channel){.operations = &network.operations,
                                    .eager_limit = network.eager_limit,
                                    .zcopy_threshold = network.has_zcopy ? ZCOPY_THRESHOLD : 0};
    LL_APPEND(network.channels, end);
    return end;
}

static struct channel *connect_to(struct transport *transport, const struct contact *peer, void *owner)
{
    struct simulated_channel *near = create_end(rank_of(transport));
    struct simulated_channel *far = create_end((int)peer->id.rank);
    near->remote = far;
    near->channel.owner = owner;
    far->remote = near;
    far->awaits_accept = true;
    far->accept_at = after_a_delay();
    far->is_closed = !simulation.ranks[far->rank].is_open;
    network.activity++;
    return &near->channel;
}

static bool reaches(UNUSED const struct transport *transport, UNUSED const struct contact *peer)
{
    return true;
}

static void close_transport(struct transport *transport)
{
    for (struct simulated_channel *end = network.channels; end; end = end->next) {
        if (end->rank == rank_of(transport) && !end->is_closed)
            close_channel(&end->channel);
    }
}

struct transport *network_open_transport(int rank)
{
    static const struct transport_operations operations = {.reaches = reaches,
                                                           .connect = connect_to,
                                                           .poll = poll_frames,
                                                           .poll_connections = poll_connections,
                                                           .close = close_transport};
    network.transports[rank] =
        (struct transport){.operations = &operations, .shares_memory = !network.operations.flush};
    return &network.transports[rank];
}

void network_create(void)
{
    network = (struct network){
        .operations = {.reserve = reserve, .commit = commit, .drain = drain, .close = close_channel}};
    network.get_support = (enum get_support)draw(GETS_NONE, GETS_LATER_BY_SENDERS_WRITE);
    network.has_zcopy = one_in(2);
    network.writes_before_accept = one_in(2);
    network.capacity = one_in(2) ? draw(1, 4) : 32;
    network.max_delay_microseconds = one_in(4) ? 0 : draw(1, 500);
    network.max_payload = (size_t)draw(1024, 4096);
    network.eager_limit = (uint32_t)draw(1024, 12288);
    if (one_in(2))
        network.operations.flush = flush;
    if (network.has_zcopy)
        network.operations.commit_zcopy = commit_zcopy;
    if (network.has_zcopy || network.get_support != GETS_NONE)
        network.operations.deregister_buffer = deregister_buffer;
    if (network.get_support != GETS_NONE) {
        network.operations.register_buffer = register_buffer;
        network.operations.get = start_get;
    }
}

void network_destroy(void)
{
    while (network.channels) {
        struct simulated_channel *end = network.channels;
        require(end->is_closed, "a channel has outlived its engine");
        network.channels = end->next;
        free(end);
    }
}

void network_break_connection(void)
{
    struct simulated_channel *chosen = NULL;
    int candidates = 0;
    for (struct simulated_channel *end = network.channels; end; end = end->next) {
        if (!end->is_closed && is_connected(end) && one_in(++candidates))
            chosen = end;
    }
    if (!chosen)
        return;
    struct simulated_channel *ends[] = {chosen, chosen->remote};
    for (size_t i = 0; i < array_length(ends); i++) {
        ends[i]->is_broken = true;
        drop_frames_after(&ends[i]->inbound, draw(0, count_frames(ends[i]->inbound)));
    }
}

uint64_t network_activity(void)
{
    return network.activity;
}
