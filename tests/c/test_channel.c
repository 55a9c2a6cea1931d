/* What transport/channel.h promises, between two processes, on each transport. */
#include "channel_rig.h"
#include "transport/ofi/libfabric_loader.h"
#include "transport/ofi/provider_list.h"
#include "transport/shm/pair_state.h"

#include <errno.h>

#include <sched.h>

enum { FLOOD_FRAMES = 10000, KILL_ROUNDS = 40, DEREGISTER_ROUNDS = 12, LARGE_BYTES = 6 << 20 };

static bool on_ofi;
static uint8_t large[LARGE_BYTES];

static void flood_and_be_flooded(void)
{
    rig_connect();
    while (rig.sent < FLOOD_FRAMES) {
        size_t size = rig_random_size();
        rig_wait_until(rig_try_send(size));
    }
    rig_wait_until(rig_try_flush());
    rig_wait_until(rig.received == FLOOD_FRAMES);
}

static void flood_and_stay(void)
{
    flood_and_be_flooded();
    rig_wait_until(rig.closed);
}

static void both_sides_connect_and_flood_at_once(UNUSED void **state)
{
    rig_start(on_ofi, flood_and_stay, 1);
    flood_and_be_flooded();
    assert_int_equal(rig.accepted, on_ofi ? 1 : 0);
    assert_int_equal(rig.closed, 0);
    rig_stop();
}

static void echo_for_ever(void)
{
    for (;;) {
        rig_wait_until(rig.received > rig.sent || rig.closed);
        if (rig.closed)
            return;
        rig_send(8);
    }
}

static void sleepers_miss_no_frame(UNUSED void **state)
{
    rig_start(on_ofi, echo_for_ever, 2);
    rig_connect();
    for (uint64_t round = 1; round <= 1000; round++) {
        rig_send(8);
        rig_wait_until(rig.received == round);
    }
    rig_stop();
}

static void send_until_killed(void)
{
    for (;;) {
        for (int burst = rand_r(&rig.seed) % 12; burst > 0; burst--) {
            size_t size = rig_random_size();
            rig_wait_until(rig_try_send(size));
        }
        rig_wait_until(rig_try_flush() && rig_is_acknowledged());
        rig.board->flushed = rig.sent;
    }
}

/* The victim dies with frames unread, and is sent more afterwards: either makes its kernel reset a socket. */
static void acknowledged_frames_outlive_a_sender_killed_at_random(UNUSED void **state)
{
    for (unsigned round = 0; round < KILL_ROUNDS; round++) {
        rig_start(on_ofi, send_until_killed, 100 + 2 * round);
        rig_connect();
        uint64_t goal = 1 + (unsigned)rand_r(&rig.seed) % 300;
        while (rig.received < goal) {
            rig_try_send(rig_random_size());
            rig_step();
        }
        nanosleep(&(struct timespec){.tv_nsec = rand_r(&rig.seed) % 5000 * MICROSECOND}, NULL);
        rig_try_send(8);
        rig_kill();
        rig_try_send(8);
        rig_try_flush();
        rig_drain_until_closed();
        assert_in_range(rig.received, rig.board->flushed, UINT64_MAX);
        rig_stop();
    }
}

static void send_and_close(void)
{
    rig_connect();
    while (rig.sent < 200)
        rig_send(rig_random_size());
    rig_close(rig.channels[0]);
}

static void flushed_frames_outlive_a_close(UNUSED void **state)
{
    rig_start(on_ofi, send_and_close, 3);
    while (!rig.closed) {
        rig_try_send(8);
        rig_step();
    }
    assert_int_equal(rig.received, 200);
    rig_stop();
}

static void send_and_leave_a_child(void)
{
    rig_wait_until(rig.received == 1);
    rig_send(8);
    if (fork() == 0)
        read(rig.signals[1], &(char){0}, 1);
    _exit(0);
}

static void a_drain_ends_although_a_child_holds_the_connection(UNUSED void **state)
{
    rig_start(on_ofi, send_and_leave_a_child, 4);
    rig_connect();
    rig_send(8);
    assert_int_equal(rig_reap(), 0);
    rig_drain_until_closed();
    assert_int_equal(rig.received, 1);
    rig_stop();
}

/* On FI_EP_RDM a request that nobody accepts just gets no answer. */
static void await_closed_or_drain(void)
{
    if (on_ofi && !provider_kind_named(rig_provider)->is_connected)
        rig_drain_until_closed();
    rig_wait_until(rig.closed);
}

static void do_nothing(void)
{
}

static void a_peer_that_is_gone_shows_as_closed(UNUSED void **state)
{
    rig_start(on_ofi, do_nothing, 5);
    assert_int_equal(rig_reap(), 0);
    rig_connect();
    await_closed_or_drain();
    assert_int_equal(rig.received, 0);
    rig_stop();
}

static void a_peer_with_the_wrong_key_is_not_accepted(UNUSED void **state)
{
    rig_start(on_ofi, rig_echo_once, 6);
    struct contact wrong = rig.board->contacts[1];
    wrong.key.bytes[31] ^= 1;
    rig_connect_to(&wrong);
    await_closed_or_drain();
    rig.channel_count = 0;
    rig_connect();
    rig_send(8);
    rig_wait_until(rig.received == 1); /* the partner would have answered on a first channel */
    rig_stop();
}

/* False where the system forbids direct copies. */
static bool offer(uint64_t number, struct channel_region *region)
{
    struct channel *channel = rig.channels[0];
    rig_fill(large, sizeof large, number);
    struct rig_header header = {.kind = RIG_OFFER};
    bool exposed = channel->operations->register_buffer(channel, large, sizeof large, &header.region);
    *region = header.region;
    rig_wait_until(rig_try_frame(header, 0));
    rig_wait_until(rig_try_flush());
    return exposed;
}

static enum get_result start_get(size_t bytes)
{
    memset(large, 0, sizeof large);
    return rig.channels[0]->operations->get(rig.channels[0], &rig.offer, large, bytes, &rig.offer);
}

static bool get(size_t bytes)
{
    int get_done = rig.get_done, failed = rig.failed_gets;
    enum get_result result = start_get(bytes);
    if (result == GET_PENDING)
        rig_wait_until(rig.get_done > get_done);
    return result != GET_REFUSED && rig.failed_gets == failed;
}

static void exchange_first_frames(void)
{
    if (rig.rank == 0)
        rig_connect();
    rig_send(8);
    rig_wait_until(rig.received == 1);
}

static void offer_and_stay(void)
{
    exchange_first_frames();
    offer(7, &(struct channel_region){0});
    rig_wait_until(rig.closed);
}

static void await_offer(unsigned seed)
{
    rig_start(on_ofi, offer_and_stay, seed);
    exchange_first_frames();
    rig_wait_until(rig.offers == 1);
}

static void a_get_copies_as_much_as_was_asked(UNUSED void **state)
{
    const size_t sizes[] = {1, 70001, LARGE_BYTES - 1};
    for (size_t i = 0; i < array_length(sizes); i++) {
        await_offer(7);
        if (get(sizes[i]))
            assert_true(rig_is_filled(large, sizes[i], 7));
        else
            assert_true(!on_ofi || provider_kind_named(rig_provider)->crashes_on_close);
        assert_int_equal(large[sizes[i]], 0);
        rig_stop();
    }
}

static void offer_and_deregister_at_random(void)
{
    exchange_first_frames();
    for (uint64_t round = 0; round < DEREGISTER_ROUNDS; round++) {
        struct channel_region region;
        if (offer(round, &region)) {
            for (uint64_t steps = round * round / 4; steps > 0 && rig.taken == round; steps--)
                rig_step();
            rig_wait_until(rig.closed ||
                           rig.channels[0]->operations->deregister_buffer(rig.channels[0], &region, false));
        }
        memset(large, 0xee, sizeof large);
        rig_wait_until(rig.taken > round);
    }
    rig_wait_until(rig.closed);
}

static void a_get_that_races_a_deregistration_is_right_or_fails(UNUSED void **state)
{
    rig_start(on_ofi, offer_and_deregister_at_random, 8);
    exchange_first_frames();
    for (int round = 0; round < DEREGISTER_ROUNDS; round++) {
        rig_wait_until(rig.offers > round);
        if (get(sizeof large))
            assert_true(rig_is_filled(large, sizeof large, round));
        rig_wait_until(rig_try_frame((struct rig_header){.kind = RIG_TAKEN}, 0));
        rig_wait_until(rig_try_flush());
    }
    assert_int_equal(rig.closed, 0);
    rig_stop();
}

static void a_get_from_a_killed_peer_ends_before_the_channel(UNUSED void **state)
{
    await_offer(9);
    kill(rig.partner, SIGSTOP);
    enum get_result result = start_get(sizeof large);
    rig_kill();
    rig_drain_until_closed();
    assert_int_equal(rig.get_done, result == GET_PENDING);
    assert_int_equal(rig.failed_gets, rig.get_done);
    rig_stop();
}

/* Rules: NET-4 */
static void a_closed_channel_writes_to_no_buffer(UNUSED void **state)
{
    await_offer(10);
    if (start_get(sizeof large) == GET_PENDING)
        rig_wait_until(large[0] != 0);
    rig_close(rig.channels[0]);
    int get_done = rig.get_done;
    memset(large, 0, sizeof large);
    while (waitpid(rig.partner, NULL, WNOHANG) == 0) {
        rig_poll();
        sched_yield();
    }
    rig.partner = 0;
    assert_true(sodium_is_zero(large, sizeof large));
    assert_int_equal(rig.get_done, get_done);
    assert_int_equal(rig.closed, 0);
    rig_stop();
}

static void publish_too_long_a_frame(void)
{
    rig_connect();
    rig_send(8);
    struct ring_producer *ring = &pair_of(rig.channels[0])->out;
    rig_wait_until(rig.channels[0]->operations->reserve(rig.channels[0], 8, &(struct frame_space){0}));
    ring->cells[ring->cell].bulk_offset = BULK_BYTES - 1000;
    ring_publish(ring, 1001, &(struct ring_consumer){0});
    rig_close(rig.channels[0]);
}

static void a_frame_that_leaves_the_segment_closes_the_channel(UNUSED void **state)
{
    rig_start(false, publish_too_long_a_frame, 1);
    rig_wait_until(rig.closed);
    assert_int_equal(rig.received, 1);
    assert_int_equal(rig.error, EPROTO);
    rig_stop();
}

/* An argument is a pattern for the names of the tests to run. */
/* The net provider of libfabric 1.17 leaks an fi_info for each RDM endpoint and each connection to one. Our
 * own use of fi_info is checked by test_ofi.c. */
__attribute__((used, visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libfabric.so";
}

/* A list of the suppressions that were used would count as a report. */
__attribute__((used, visibility("default"))) const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_connect_and_flood_at_once),
        cmocka_unit_test(sleepers_miss_no_frame),
        cmocka_unit_test(acknowledged_frames_outlive_a_sender_killed_at_random),
        cmocka_unit_test(flushed_frames_outlive_a_close),
        cmocka_unit_test(a_drain_ends_although_a_child_holds_the_connection),
        cmocka_unit_test(a_peer_that_is_gone_shows_as_closed),
        cmocka_unit_test(a_peer_with_the_wrong_key_is_not_accepted),
        cmocka_unit_test(a_get_copies_as_much_as_was_asked),
        cmocka_unit_test(a_get_that_races_a_deregistration_is_right_or_fails),
        cmocka_unit_test(a_get_from_a_killed_peer_ends_before_the_channel),
        cmocka_unit_test(a_closed_channel_writes_to_no_buffer),
    };
    on_ofi = true;
    rig_provider = getenv("TEST_PROVIDER") ? getenv("TEST_PROVIDER") : "tcp";
    int failures = cmocka_run_group_tests_name("libfabric", tests, rig_set_up, NULL);
    const struct CMUnitTest get_tests[] = {
        cmocka_unit_test(a_get_copies_as_much_as_was_asked),
        cmocka_unit_test(a_get_that_races_a_deregistration_is_right_or_fails),
        cmocka_unit_test(a_get_from_a_killed_peer_ends_before_the_channel),
        cmocka_unit_test(a_closed_channel_writes_to_no_buffer),
    };
    rig_provider = libfabric.version() < FI_VERSION(1, 18) ? "net" : "tcp-rdm";
    if (!getenv("TEST_PROVIDER"))
        failures += cmocka_run_group_tests_name("FI_EP_RDM", get_tests, NULL, NULL);
    on_ofi = false;
    failures += cmocka_run_group_tests_name("shared memory", tests, NULL, NULL);
    const struct CMUnitTest ring_tests[] = {
        cmocka_unit_test(a_frame_that_leaves_the_segment_closes_the_channel)};
    return failures + cmocka_run_group_tests_name("the ring", ring_tests, NULL, NULL);
}
