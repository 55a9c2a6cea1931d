/* Seeded fuzzing of what reads the control datagrams and the link between mpiexec and an agent. */
#include "base/clock.h"
#include "base/socket_address.h"
#include "ft/protocol/node.h"
#include "ft/service/udp.h"
#include "launcher/common/message_stream.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { WORLD = 7, SIZE = 9, TRIALS = 4000 };

static unsigned seed = 1;

static unsigned below(unsigned bound)
{
    return (unsigned)rand_r(&seed) % bound;
}

/* Returns the new length, and always changes something. */
static size_t damage(uint8_t *bytes, size_t length, size_t room)
{
    if (below(4) == 0)
        return below(length);
    if (below(4) == 0)
        return length + 1 + below(room - length);
    bytes[below(length)] ^= 1 << below(8);
    return length;
}

static struct member members[2];

static struct member member_of(uint32_t rank)
{
    return members[rank];
}

static void a_datagram_that_is_damaged_or_of_another_job_is_refused(UNUSED void **state)
{
    union socket_address tap = {.v4 = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    int stranger = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(bind(stranger, (struct sockaddr *)&tap, sizeof tap), 0);
    getsockname(stranger, (struct sockaddr *)&tap, &(socklen_t){sizeof tap});
    struct control_address own;
    assert_true(udp_listen("127.0.0.1", false, &own) >= 0);
    union socket_address target = socket_address_of(&own.ip, own.port);
    /* What the process sends to itself goes to the stranger, who passes it on. */
    members[0].address =
        (struct control_address){.ip = socket_address_ip(&tap), .port = socket_address_port(&tap)};
    struct process_id self = {WORLD, 0}, partner = {WORLD + 1, 0};
    udp_open(self, &(struct world_key){{1}}, member_of, 2);
    udp_add_partner(partner, &(struct world_key){{2}}, members);
    for (int trial = 0; trial < TRIALS; trial++) {
        bool is_whole = trial % 8 == 0, is_foreign = trial % 8 == 1;
        struct datagram datagram = {DATAGRAM_FACTS, .fact_count = below(DATAGRAM_FACT_LIMIT), .from = self,
                                    .to = is_foreign ? partner : self};
        uint8_t bytes[sizeof datagram + 16] = {0};
        udp_send(&datagram);
        size_t length = (size_t)recv(stranger, bytes, sizeof bytes, 0);
        if (is_foreign && trial % 16 == 1)
            memcpy(bytes + 16 + offsetof(struct datagram, to), &self, sizeof self);
        if (!is_whole && !is_foreign)
            length = damage(bytes, length, sizeof bytes);
        sendto(stranger, bytes, length, 0, (struct sockaddr *)&target, sizeof target);
        long taken;
        while ((taken = udp_receive(&datagram)) < 0)
            continue;
        assert_int_equal(taken > 0, is_whole);
    }
    close(stranger);
}

static unsigned sent_count;

static void count_sent(UNUSED struct node *node, const struct datagram *datagram)
{
    assert_in_range(datagram->kind, 1, DATAGRAM_KINDS - 1);
    assert_in_range(datagram->fact_count, 0, DATAGRAM_FACT_LIMIT);
    sent_count++;
}

static void check_ended(UNUSED struct node *node, uint64_t world, struct rank_range ranks,
                        enum termination_cause cause)
{
    assert_true(ranks.first < ranks.end && (world != WORLD || ranks.end <= SIZE));
    assert_in_range(cause, TERMINATION_NONE + 1, TERMINATION_CAUSE_COUNT - 1);
}

static void check_ending(UNUSED struct node *node, const struct termination *ending, UNUSED bool everyone)
{
    assert_in_range(ending->cause, TERMINATION_NONE + 1, TERMINATION_CAUSE_COUNT - 1);
}

static void ignore_revocation(UNUSED struct node *node, UNUSED uint64_t context)
{
}
static void ignore_expulsion(UNUSED struct node *node, UNUSED enum termination_cause why)
{
}
static void ignore_finalizing(UNUSED struct node *node)
{
}
static void ignore_accusation(UNUSED struct node *node, UNUSED struct process_id process)
{
}

static uint32_t odd_number(void)
{
    return below(8) ? below(SIZE + 2) : UINT32_MAX - below(3);
}

static struct process_id odd_process(void)
{
    return (struct process_id){WORLD + below(5) / 4, odd_number()};
}

static void nonsense_under_the_right_key_crashes_no_node(UNUSED void **state)
{
    static const struct node_driver driver = {.send = count_sent,
                                              .terminated = check_ended,
                                              .must_terminate = check_ending,
                                              .revoked = ignore_revocation,
                                              .expelled = ignore_expulsion,
                                              .finalized = ignore_finalizing,
                                              .accuse = ignore_accusation};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct node node;
        struct node_setup setup = {{WORLD, below(SIZE)}, SIZE, SECOND, below(2), &driver};
        int64_t now = SECOND;
        node_create(&node, &setup, now);
        for (int step = 0; step < 20; step++) {
            struct datagram datagram = {
                below(DATAGRAM_KINDS + 1),  below(4), below(3), odd_process(), setup.self, odd_process(),
                .value = now - odd_number()};
            for (uint32_t i = 0; i < datagram.fact_count; i++)
                datagram.facts[i] = (struct fact){below(FACT_KINDS + 1),
                                                  below(TERMINATION_CAUSE_COUNT + 2),
                                                  0,
                                                  odd_process(),
                                                  odd_process().world,
                                                  odd_number(),
                                                  odd_number(),
                                                  below(2),
                                                  below(2) * odd_number()};
            node_receive(&node, &datagram, datagram_bytes(&datagram), now);
            node_tick(&node, now += below(200) * MILLISECOND);
        }
        node_destroy(&node);
    }
    assert_true(sent_count > TRIALS);
}

static int64_t frames;
static bool is_broken;

static void check_frame(UNUSED struct message_stream *wire, const struct agent_message *message,
                        const char *payload, size_t bytes)
{
    assert_int_equal(message->number, frames++);
    assert_int_equal(bytes, sizeof "payload");
    assert_string_equal(payload, "payload");
}

static void note_break(UNUSED struct message_stream *wire)
{
    is_broken = true;
}

static size_t record_three_frames(const struct message_stream_keys *keys, uint8_t *bytes, size_t room)
{
    int ends[2];
    struct message_stream sender = {0};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    message_stream_open(&sender, ends[0], keys);
    for (int i = 0; i < 3; i++)
        message_stream_send(&sender, (struct agent_message){.type = AGENT_PING, .number = i}, "payload",
                            sizeof "payload");
    message_stream_flush(&sender, -1);
    message_stream_close(&sender);
    size_t length = (size_t)read(ends[1], bytes, room);
    close(ends[1]);
    return length;
}

static void an_agents_link_delivers_only_what_was_sent_and_in_order(UNUSED void **state)
{
    const struct message_stream_keys keys = {{1}, {1}}, other_keys = {{2}, {2}};
    for (int trial = 0; trial < TRIALS; trial++) {
        enum { WHOLE, OTHER_JOB, REPEATED, DAMAGED } kind = trial % 8 < DAMAGED ? trial % 8 : DAMAGED;
        uint8_t bytes[1024] = {0};
        size_t length = record_three_frames(kind == OTHER_JOB ? &other_keys : &keys, bytes, sizeof bytes);
        if (kind == REPEATED)
            memcpy(bytes + length / 3, bytes, length / 3);
        size_t sent = kind == DAMAGED ? damage(bytes, length, sizeof bytes) : length;
        int ends[2];
        struct message_stream receiver = {.on_message = check_frame, .on_broken = note_break};
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        assert_int_equal(write(ends[0], bytes, sent), sent);
        close(ends[0]);
        message_stream_open(&receiver, ends[1], &keys);
        for (frames = 0, is_broken = false; !is_broken;)
            ev_run(EV_DEFAULT, EVRUN_ONCE);
        if (kind == DAMAGED)
            assert_int_equal(frames == 3, sent > length);
        else
            assert_int_equal(frames, kind == WHOLE ? 3 : kind == REPEATED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_datagram_that_is_damaged_or_of_another_job_is_refused),
        cmocka_unit_test(nonsense_under_the_right_key_crashes_no_node),
        cmocka_unit_test(an_agents_link_delivers_only_what_was_sent_and_in_order),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
