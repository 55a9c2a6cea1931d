/* transport/ofi/replay.h over a seeded network that loses, repeats and reorders packets, and resets. Faults
 * come first, and then a calm phase in which all must arrive. A failure prints its seed. */
#include "base/compiler.h"
#include "base/memory.h"
#include "transport/ofi/replay.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

enum { SEEDS = 300, FAULTY_STEPS = 3000, CALM_STEPS = 20000, PACKETS = 600, WIRE_ROOM = 64 };
enum { WINDOW_BYTES = 4000, WINDOW_PACKETS = 48, LARGEST_PACKET = 500 };

struct message {
    enum { DATA, ACK, PROBE, ANSWER } kind;
    uint32_t number, ack;
    unsigned content; /* of data: which packet it is, counted from 0 */
    bool asks;
};

struct wire {
    struct message messages[WIRE_ROOM];
    unsigned count;
};

struct packet {
    struct replay_packet replay;
    unsigned content;
};

static struct {
    unsigned seed, first_seed;
    struct replay_sender sender;
    struct replay_receiver receiver;
    struct wire forth, back;
    unsigned appended, delivered, released, data_sent;
    unsigned loss_percent, reorder_percent;
} world;

#define check(condition) ((condition) ? (void)0 : fail_with_seed(#condition))

static void fail_with_seed(const char *condition)
{
    fail_msg("seed %u: not %s", world.first_seed, condition);
}

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&world.seed) % limit;
}

static void put(struct wire *wire, struct message message)
{
    unsigned copies = below(100) < world.loss_percent ? 2 * below(2) : 1;
    for (; copies > 0 && wire->count < WIRE_ROOM; copies--)
        wire->messages[wire->count++] = message;
}

static struct message take(struct wire *wire)
{
    unsigned index = below(100) < world.reorder_percent ? below(wire->count) : 0;
    struct message message = wire->messages[index];
    memmove(&wire->messages[index], &wire->messages[index + 1], (--wire->count - index) * sizeof message);
    return message;
}

static struct packet *make_packet(unsigned content)
{
    return memory_copy(&(struct packet){.content = content}, sizeof(struct packet));
}

static void append(void)
{
    if (world.appended == PACKETS || !replay_has_room(&world.sender))
        return;
    replay_append(&world.sender, &make_packet(world.appended++)->replay, 1 + below(LARGEST_PACKET));
    check(world.sender.kept_bytes < WINDOW_BYTES + LARGEST_PACKET);
    check(world.appended - world.released <= WINDOW_PACKETS);
}

static void send_next(void)
{
    struct packet *packet = (struct packet *)replay_next(&world.sender);
    if (!packet || world.forth.count == WIRE_ROOM)
        return;
    if (below(10) == 0) {
        struct packet *copy = make_packet(packet->content);
        replay_replace(&world.sender, &packet->replay, &copy->replay);
        free(packet);
        packet = copy;
    }
    bool asks = replay_should_ask(&world.sender);
    put(&world.forth,
        (struct message){DATA, packet->replay.sequence, .content = packet->content, .asks = asks});
    replay_note_sent(&world.sender, asks);
    world.data_sent++;
}

static void probe(void)
{
    if (replay_awaits_ack(&world.sender) && world.forth.count < WIRE_ROOM)
        put(&world.forth, (struct message){PROBE, .number = replay_probe(&world.sender)});
}

static void receive_data(struct message message)
{
    struct packet *packet = make_packet(message.content);
    if (message.number != world.receiver.expected) {
        if (!replay_hold(&world.receiver, &packet->replay, message.number))
            free(packet);
        return;
    }
    while (packet) {
        check(packet->content == world.delivered);
        world.delivered++;
        free(packet);
        packet = (struct packet *)replay_advance(&world.receiver);
    }
}

static void run_receiver(void)
{
    if (world.forth.count == 0 || world.back.count == WIRE_ROOM)
        return;
    struct message message = take(&world.forth);
    if (message.kind == DATA)
        receive_data(message);
    if (message.kind == PROBE || message.asks)
        put(&world.back, (struct message){message.kind == PROBE ? ANSWER : ACK, message.number,
                                          .ack = world.receiver.expected});
}

static void run_sender(void)
{
    if (world.back.count == 0)
        return;
    struct message message = take(&world.back);
    check(replay_is_valid_ack(&world.sender, message.ack));
    for (struct packet *packet; (packet = (struct packet *)replay_release(&world.sender, message.ack));) {
        check(packet->content == world.released && world.released < world.delivered);
        world.released++;
        free(packet);
    }
    if (message.kind == ANSWER)
        replay_on_answer(&world.sender, message.number);
}

/* The end of what is on its way is lost, and the sender may or may not be told. */
static void reset(void)
{
    world.forth.count = below(world.forth.count + 1);
    world.back.count = below(world.back.count + 1);
    if (below(2))
        replay_suspend(&world.sender);
}

static void step(void)
{
    static void (*const actions[])(void) = {append, send_next, run_receiver, run_sender};
    actions[below(array_length(actions))]();
}

/* Half of the runs cross the point where the numbers wrap around. */
static void start(unsigned seed)
{
    uint32_t first = seed % 2 ? UINT32_MAX - PACKETS / 2 : 0;
    memset(&world, 0, sizeof world);
    world.seed = world.first_seed = seed;
    world.sender = (struct replay_sender){.window_bytes = WINDOW_BYTES,
                                          .window_packets = WINDOW_PACKETS,
                                          .asks_only_when_full = seed % 4 < 2,
                                          .acknowledged = first,
                                          .sent_end = first,
                                          .end = first,
                                          .next_probe = first,
                                          .first_valid_probe = first};
    world.receiver.expected = first;
}

static void finish_calmly(void)
{
    world.loss_percent = world.reorder_percent = 0;
    for (int i = 0; i < CALM_STEPS && world.released < PACKETS; i++) {
        step();
        if (!world.forth.count && !world.back.count && !replay_next(&world.sender) && below(8) == 0)
            probe();
    }
    check(world.delivered == PACKETS && world.released == PACKETS);
    check(!world.sender.kept && world.sender.kept_bytes == 0 && !world.receiver.held);
}

static void every_packet_arrives_once_and_in_order(UNUSED void **state)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        start(seed);
        world.loss_percent = below(3) * 10;
        world.reorder_percent = below(3) * 30;
        for (int i = 0; i < FAULTY_STEPS; i++) {
            step();
            if (below(20) == 0)
                probe();
            if (below(100) == 0)
                reset();
        }
        finish_calmly();
    }
}

static void a_slow_receiver_gets_nothing_twice_however_often_it_is_probed(UNUSED void **state)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        start(seed);
        for (int i = 0; i < FAULTY_STEPS; i++) {
            step();
            if (below(4) == 0)
                probe();
            if (below(100) == 0)
                replay_suspend(&world.sender);
        }
        finish_calmly();
        check(world.data_sent == PACKETS);
    }
}

static void a_stream_needs_no_probe_to_keep_its_window_open(UNUSED void **state)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        start(seed);
        for (int i = 0; i < CALM_STEPS && world.delivered < PACKETS; i++)
            step();
        check(world.delivered == PACKETS);
        finish_calmly();
    }
}

static void an_acknowledgement_of_what_was_never_sent_is_not_valid(UNUSED void **state)
{
    start(0);
    append();
    assert_false(replay_is_valid_ack(&world.sender, 1));
    send_next();
    assert_true(replay_is_valid_ack(&world.sender, 1));
    finish_calmly();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_packet_arrives_once_and_in_order),
        cmocka_unit_test(a_slow_receiver_gets_nothing_twice_however_often_it_is_probed),
        cmocka_unit_test(a_stream_needs_no_probe_to_keep_its_window_open),
        cmocka_unit_test(an_acknowledgement_of_what_was_never_sent_is_not_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
