/* What transport/channel.h promises of zero-copy payloads. Only the libfabric transport takes them. */
#include "channel_rig.h"

#include <sched.h>

enum { ROUNDS = 100, MAX_BYTES = 1 << 20 };

static uint8_t outgoing[MAX_BYTES], incoming[MAX_BYTES];

static struct channel_region commit_zcopy(size_t bytes)
{
    struct frame_space space;
    struct channel_region region;
    struct channel *channel = rig.channels[0];
    rig_fill(outgoing, bytes, rig.sent);
    rig_wait_until(channel->operations->reserve(channel, 0, &space));
    *(struct rig_header *)space.header = (struct rig_header){.kind = RIG_NUMBERED, .number = rig.sent++};
    channel->operations->commit_zcopy(channel, outgoing, bytes, &region);
    return region;
}

static void deregister(struct channel_region region)
{
    rig_wait_until(rig.closed ||
                   rig.channels[0]->operations->deregister_buffer(rig.channels[0], &region, false));
    memset(outgoing, 0xee, sizeof outgoing);
}

static void send_zcopy_between_frames(void)
{
    rig_connect();
    for (int round = 0; round < ROUNDS; round++) {
        struct channel_region region = commit_zcopy(1 + (unsigned)rand_r(&rig.seed) % MAX_BYTES);
        /* The receiver closes once it has the last payload, so a frame behind that one might never find room.
         */
        bool is_last = round == ROUNDS - 1;
        for (int frames = is_last ? 0 : rand_r(&rig.seed) % 8; frames > 0; frames--)
            rig_wait_until(rig_try_send(8));
        deregister(region);
    }
    rig_wait_until(rig_try_flush());
    rig_wait_until(rig.closed);
}

static void zcopy_payloads_keep_their_place_among_frames(UNUSED void **state)
{
    for (int has_place = 0; has_place < 2; has_place++) {
        rig_start(true, send_zcopy_between_frames, 1);
        rig.place = has_place ? incoming : NULL;
        rig_wait_until(rig.zcopy_payloads == ROUNDS);
        rig_stop();
    }
}

/* Pauses once the sockets are full, with a payload that has not all left. */
static void send_zcopy_until_full(void)
{
    rig_connect();
    rig_send(8);
    rig_await_signal();
    struct channel_region region;
    bool is_free = true;
    while (is_free) {
        region = commit_zcopy(MAX_BYTES);
        rig_poll();
        is_free = rig.channels[0]->operations->deregister_buffer(rig.channels[0], &region, false);
    }
    rig.board->flushed = rig.sent;
    rig_signal();
    rig_await_signal();
    deregister(region);
    rig_wait_until(rig.closed);
}

static void let_the_sockets_fill(void)
{
    rig_start(true, send_zcopy_until_full, 2);
    rig.place = incoming;
    rig_wait_until(rig.received == 1);
    rig_signal();
    rig_await_signal();
}

static void a_buffer_is_kept_until_all_of_it_has_left(UNUSED void **state)
{
    let_the_sockets_fill();
    rig_signal();
    rig_wait_until(rig.zcopy_payloads == rig.board->flushed - 1);
    rig_stop();
}

static void the_payload_of_a_killed_sender_is_whole_or_never_arrives(UNUSED void **state)
{
    let_the_sockets_fill();
    rig_kill();
    rig_drain_until_closed();
    assert_in_range(rig.zcopy_payloads, 0, rig.board->flushed - 2);
    rig_stop();
}

static void a_closed_channel_writes_no_more_of_a_payload(UNUSED void **state)
{
    let_the_sockets_fill();
    rig_wait_until(rig.zcopy_bytes);
    rig_close(rig.channels[0]);
    uint64_t zcopy_payloads = rig.zcopy_payloads;
    memset(incoming, 0, sizeof incoming);
    rig_signal();
    while (waitpid(rig.partner, NULL, WNOHANG) == 0) {
        rig_poll();
        sched_yield();
    }
    rig.partner = 0;
    assert_true(sodium_is_zero(incoming, sizeof incoming));
    assert_int_equal(rig.zcopy_payloads, zcopy_payloads);
    rig_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zcopy_payloads_keep_their_place_among_frames),
        cmocka_unit_test(a_buffer_is_kept_until_all_of_it_has_left),
        cmocka_unit_test(the_payload_of_a_killed_sender_is_whole_or_never_arrives),
        cmocka_unit_test(a_closed_channel_writes_no_more_of_a_payload),
    };
    return cmocka_run_group_tests(tests, rig_set_up, NULL);
}
