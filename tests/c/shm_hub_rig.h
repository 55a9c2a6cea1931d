/* A rig of many shared-memory transports, each with a channel to one hub. Most are within the test's own
 * process, so one that is not polled stands for one that is stopped. It checks every frame that arrives. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "transport/shm/shm_transport.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>

enum { MAX_NODES = 400, HUB = 0 };
#define TIMEOUT (60 * SECOND)

/* One end of a channel between the hub and another node. */
struct end {
    struct channel *channel;
    uint64_t stream; /* the other node's rank, which goes into every byte */
    uint64_t sent, received;
};

struct header {
    uint64_t number;
    struct channel_region region;
};

static struct world {
    int size;
    struct contact contact;
    struct transport *transports[MAX_NODES];
    struct end at_hub[MAX_NODES], at_node[MAX_NODES];
    struct channel_region region; /* of the last frame */
    int gets_done, gets_failed;
    int64_t deadline;
} world;

static unsigned char pattern(const struct end *end, uint64_t number)
{
    return (unsigned char)(end->stream * 131 + number * 7 + 1);
}

static bool is_filled_with(const unsigned char *bytes, size_t length, unsigned char value)
{
    return !length || (bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0);
}

static void *on_accepted(struct transport *transport, struct channel *channel, struct process_id peer)
{
    struct end *end = peer.rank == HUB ? transport->owner : &world.at_hub[peer.rank];
    end->channel = channel;
    return end;
}

static void on_received(struct channel *channel, const void *bytes, const void *payload, size_t length)
{
    struct end *end = channel->owner;
    const struct header *header = bytes;
    assert_int_equal(header->number, end->received);
    assert_true(is_filled_with(payload, length, pattern(end, end->received)));
    world.region = header->region;
    end->received++;
}

static void on_get_done(UNUSED struct channel *channel, UNUSED void *cookie, bool succeeded)
{
    world.gets_done++;
    world.gets_failed += !succeeded;
}

static void close_end(struct channel *channel)
{
    ((struct end *)channel->owner)->channel = NULL;
    channel->operations->close(channel);
}

static void open_node(int rank)
{
    static const struct channel_events events = {
        .accepted = on_accepted, .received = on_received, .get_done = on_get_done, .closed = close_end};
    struct transport_setup setup = {
        .self = {world.contact.id.world, (uint64_t)rank}, .key = world.contact.key, .events = &events};
    char problem[TRANSPORT_PROBLEM_BYTES];
    world.transports[rank] = shm_transport_open(&setup, (uint32_t)world.size, problem);
    assert_non_null(world.transports[rank]);
    world.transports[rank]->owner = &world.at_node[rank];
}

/* The last `forked` ranks are left to children. */
static void open_world(int size, int forked)
{
    world = (struct world){.size = size, .deadline = clock_now() + TIMEOUT};
    randombytes_buf(&world.contact.id.world, sizeof world.contact.id.world);
    randombytes_buf(&world.contact.key, sizeof world.contact.key);
    for (int rank = 0; rank < size; rank++)
        world.at_hub[rank].stream = world.at_node[rank].stream = (uint64_t)rank;
    for (int rank = 0; rank < size - forked; rank++)
        open_node(rank);
}

static int close_world(UNUSED void **state)
{
    for (int rank = 0; rank < world.size; rank++)
        if (world.transports[rank])
            world.transports[rank]->operations->close(world.transports[rank]);
    return 0;
}

static void connect_end(struct end *end, int from, int to)
{
    struct contact contact = world.contact;
    contact.id.rank = (uint64_t)to;
    end->channel = world.transports[from]->operations->connect(world.transports[from], &contact, end);
}

static bool poll_node(int rank)
{
    struct transport *transport = world.transports[rank];
    assert_true(clock_now() < world.deadline);
    bool busy = transport->operations->poll_connections(transport);
    return transport->operations->poll(transport) || busy;
}

static void poll_until_idle(int rank)
{
    while (poll_node(rank))
        continue;
}

/* Returns once the node would sleep. */
static void arm_node(int rank)
{
    struct transport *transport = world.transports[rank];
    do {
        transport->operations->disarm(transport);
        poll_until_idle(rank);
    } while (transport->operations->arm(transport) == 0);
}

static bool would_wake(int rank)
{
    return poll(&(struct pollfd){.fd = world.transports[rank]->descriptor, .events = POLLIN}, 1, 0) == 1;
}

static bool try_send(struct end *end, size_t wanted)
{
    struct frame_space space;
    if (!end->channel->operations->reserve(end->channel, wanted, &space))
        return false;
    assert_in_range(space.payload_bytes, wanted < 1024 ? wanted : 1024, wanted);
    *(struct header *)space.header = (struct header){end->sent, world.region};
    memset(space.payload, pattern(end, end->sent++), space.payload_bytes);
    end->channel->operations->commit(end->channel);
    return true;
}

/* The hub has a channel with each node of this process, on which one frame has gone each way. */
static void connect_all(void)
{
    for (int rank = 1; rank < world.size && world.transports[rank]; rank++) {
        connect_end(&world.at_node[rank], rank, HUB);
        while (!try_send(&world.at_node[rank], 8))
            poll_node(rank);
        while (!world.at_hub[rank].received || !try_send(&world.at_hub[rank], 8))
            poll_node(HUB);
        while (!world.at_node[rank].received)
            poll_node(rank);
    }
}
