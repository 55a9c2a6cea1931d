/* What one pair of the shared-memory transport does never holds up or spoils another. */
#include "base/settings.h"
#include "shm_hub_rig.h"
#include "transport/shm/pair_state.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGE_BYTES = 8 << 20 };

static unsigned char large[LARGE_BYTES];

static size_t random_size(unsigned *seed)
{
    static const unsigned limits[] = {CELL_INLINE_BYTES + 2, 2 * BULK_UNIT, 100000};
    unsigned limit = limits[(unsigned)rand_r(seed) % array_length(limits)];
    return (unsigned)rand_r(seed) % limit;
}

static void expect_delivery_to(int rank)
{
    poll_until_idle(rank);
    assert_int_equal(world.at_node[rank].received, world.at_hub[rank].sent);
}

/* Rules: LIMIT-11 */
static void receivers_that_stop_leave_room_for_the_others(UNUSED void **state)
{
    enum { NODES = 300, ROUNDS = 3 };
    unsigned seed = 1;
    open_world(NODES, 0);
    connect_all();
    for (int round = 0; round < ROUNDS; round++) {
        /* Each in turn takes all that it can get, with short frames, long ones or both. */
        for (int rank = 1; rank < NODES; rank++) {
            assert_true(try_send(&world.at_hub[rank], round == 0 ? 8 : 100000));
            while (try_send(&world.at_hub[rank], round == 0 ? 8 : round == 1 ? 100000 : random_size(&seed)))
                continue;
        }
        for (int frame = 0; frame < 1000; frame++) {
            expect_delivery_to(NODES - 1);
            assert_true(try_send(&world.at_hub[NODES - 1], random_size(&seed)));
        }
        for (int rank = 1; rank < NODES; rank++)
            expect_delivery_to(rank);
    }
}

static void frames_stay_whole_while_memory_moves_between_rings(UNUSED void **state)
{
    enum { NODES = 48, STEPS = 3000 };
    unsigned seed = 2;
    open_world(NODES, 0);
    connect_all();
    for (int step = 0; step < STEPS; step++) {
        int rank = 1 + rand_r(&seed) % (NODES - 1);
        bool is_short = rand_r(&seed) % 4 != 0;
        for (int burst = rand_r(&seed) % 300; burst > 0; burst--)
            try_send(&world.at_hub[rank], is_short ? 8 : random_size(&seed));
        struct transport *reader = world.transports[1 + rand_r(&seed) % (NODES - 1)];
        for (int polls = rand_r(&seed) % 400; polls > 0; polls--)
            reader->operations->poll(reader);
    }
    for (int rank = 1; rank < NODES; rank++)
        expect_delivery_to(rank);
}

static void a_busy_ring_gets_the_cells_of_idle_ones(UNUSED void **state)
{
    enum { NODES = 64, BUSY = NODES - 1 };
    open_world(NODES, 0);
    connect_all();
    for (int rank = 1; rank < BUSY; rank++) {
        while (try_send(&world.at_hub[rank], 8))
            continue;
        expect_delivery_to(rank);
    }
    for (int attempt = 0; attempt < 10 * RING_MAX_FRAMES; attempt++)
        try_send(&world.at_hub[BUSY], 8);
    assert_int_equal(world.at_hub[BUSY].sent - world.at_node[BUSY].received, RING_MAX_FRAMES);
}

static void a_ring_holds_as_much_payload_as_the_setting_says(UNUSED void **state)
{
    enum { RING_BYTES = 16 * BULK_UNIT, NODE = 1 };
    struct settings former = settings;
    settings.shm_ring_bytes = settings.shm_oversubscribed_ring_bytes = RING_BYTES;
    open_world(NODE + 1, 0);
    connect_all();
    settings = former;
    int frames = 0;
    while (try_send(&world.at_hub[NODE], BULK_UNIT))
        frames++;
    assert_int_equal(frames, RING_BYTES / BULK_UNIT);
    expect_delivery_to(NODE);
}

/* With a frame of two lines, the producer leaves out its prefetch if the peer answers. */
static bool takes_for_answer(int rank)
{
    poll_until_idle(HUB);
    return pair_of(world.at_hub[rank].channel)->out.skips_write_ahead;
}

static void an_answer_is_told_from_an_exchange(UNUSED void **state)
{
    enum { NODE = 1, ROUNDS = 5 };
    open_world(NODE + 1, 0);
    connect_all();
    for (int round = 0; round < 2 * ROUNDS; round++) {
        bool answers = round < ROUNDS;
        assert_true(try_send(&world.at_hub[NODE], CELL_INLINE_BYTES));
        if (answers)
            expect_delivery_to(NODE);
        assert_true(try_send(&world.at_node[NODE], CELL_INLINE_BYTES));
        assert_int_equal(takes_for_answer(NODE), answers);
        expect_delivery_to(NODE);
    }
}

/* Rules: LIMIT-11 */
static void a_receiver_that_is_given_up_but_runs_reads_only_its_own_frames(UNUSED void **state)
{
    enum { FENCED = 1, OTHER = 2, NEW = 3 };
    unsigned seed = 3;
    open_world(NEW + 1, 1);
    connect_all();
    while (try_send(&world.at_hub[FENCED], random_size(&seed)))
        continue;
    close_end(world.at_hub[FENCED].channel);
    poll_until_idle(HUB);
    open_node(NEW);
    connect_end(&world.at_hub[NEW], HUB, NEW);
    for (int frame = 0; frame < 2000; frame++) {
        int rank = frame % 2 ? OTHER : NEW;
        try_send(&world.at_hub[rank], random_size(&seed));
        expect_delivery_to(rank);
    }
    expect_delivery_to(FENCED);
    assert_null(world.at_node[FENCED].channel);
    poll_until_idle(HUB);
    assert_int_equal(shm_transport_of(world.transports[HUB])->pair_count, 2);
}

static void protect_segment(int rank, int protection)
{
    const struct shm_pair *pair = pair_of(world.at_hub[rank].channel);
    assert_int_equal(mprotect(pair->peer_segment, segment_bytes(pair->peer_capacity), protection), 0);
}

/* Rules: LIMIT-12 */
static void polls_and_sleeps_do_not_touch_idle_peers(UNUSED void **state)
{
    enum { NODES = 100, BUSY = NODES - 1 };
    open_world(NODES, 0);
    connect_all();
    const struct shm_transport *hub = shm_transport_of(world.transports[HUB]);
    while (hub->polled || hub->signalled)
        poll_node(HUB);
    for (int rank = 1; rank < BUSY; rank++)
        protect_segment(rank, PROT_NONE);
    for (int frame = 0; frame < 100; frame++) {
        arm_node(HUB);
        assert_true(try_send(&world.at_node[BUSY], 8));
        assert_true(would_wake(HUB));
        poll_until_idle(HUB);
        assert_int_equal(world.at_hub[BUSY].received, world.at_node[BUSY].sent);
    }
    for (int rank = 1; rank < BUSY; rank++) {
        protect_segment(rank, PROT_READ | PROT_WRITE);
        assert_true(try_send(&world.at_node[rank], 8));
    }
    poll_until_idle(HUB);
    for (int rank = 1; rank < BUSY; rank++)
        assert_int_equal(world.at_hub[rank].received, 2);
    assert_in_range(hub->polled_count, 0, settings.shm_polled_peers);
}

/* That is more datagrams than one socket can have on their way. */
static void every_sleeper_is_woken_although_none_runs(UNUSED void **state)
{
    open_world(MAX_NODES, 0);
    connect_all();
    for (int rank = 1; rank < MAX_NODES; rank++) {
        arm_node(rank);
        assert_true(try_send(&world.at_hub[rank], 8));
        assert_true(would_wake(rank));
    }
}

/* Forks the last rank, which connects to the hub and then runs `part` under this process's ptrace. It is
 * stopped on return. */
static pid_t start_traced(void (*part)(struct end *end))
{
    int rank = world.size - 1;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        open_node(rank);
        connect_end(&world.at_node[rank], rank, HUB);
        while (!world.at_node[rank].received)
            poll_node(rank);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(0);
        raise(SIGSTOP);
        part(&world.at_node[rank]);
    }
    while (!world.at_hub[rank].channel || !try_send(&world.at_hub[rank], 8))
        poll_node(HUB);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status == 0)
        skip(); /* there is no ptrace, as under an emulator */
    assert_true(WIFSTOPPED(status));
    return child;
}

static void kill_and_drain(pid_t child)
{
    struct end *end = &world.at_hub[world.size - 1];
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
    end->channel->operations->drain(end->channel);
    while (end->channel)
        poll_node(HUB);
}

static void send_short_and_long_frames(struct end *end)
{
    for (;;)
        try_send(end, end->sent % 2 ? 100 : 8);
}

/* What a writer leaves when it is killed is what it leaves when it is stopped.
 * Rules: LIMIT-11 */
static void a_writer_that_stops_at_any_instruction_keeps_no_other_from_waking_the_reader(UNUSED void **state)
{
    enum { OTHER = 1, STOPPED = 2 };
    open_world(STOPPED + 1, 1);
    connect_all();
    pid_t child = start_traced(send_short_and_long_frames);
    while (world.at_hub[STOPPED].received < 3) {
        arm_node(HUB);
        int status;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
        assert_true(try_send(&world.at_node[OTHER], 8));
        assert_true(would_wake(HUB));
        poll_until_idle(HUB);
        assert_int_equal(world.at_hub[OTHER].received, world.at_node[OTHER].sent);
    }
    kill_and_drain(child);
    assert_int_equal(shm_transport_of(world.transports[HUB])->pair_count, 1);
}

/* After its offer, its only system call is the copy of its half. */
static void offer_and_help(struct end *end)
{
    struct transport *transport = world.transports[world.size - 1];
    memset(large, 'x', sizeof large);
    end->channel->operations->register_buffer(end->channel, large, sizeof large, &world.region);
    try_send(end, 0);
    raise(SIGSTOP);
    for (;;)
        transport->operations->poll(transport);
}

/* Returns the sender, which is stopped between its claim to half of a get and its copy. */
static pid_t start_pending_get(void)
{
    enum { OTHER = 1, STOPPED = 2 };
    open_world(STOPPED + 1, 1);
    connect_all();
    pid_t child = start_traced(offer_and_help);
    assert_int_equal(ptrace(PTRACE_CONT, child, NULL, NULL), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    poll_until_idle(HUB);
    struct channel *channel = world.at_hub[STOPPED].channel;
    struct channel_region region = world.region;
    assert_int_equal(ptrace(PTRACE_SYSCALL, child, NULL, NULL), 0);
    for (enum get_result result = GET_DONE; result != GET_PENDING;) {
        /* Until the sender has reached that copy, it may stop in the rest of raise. */
        if (waitpid(child, NULL, WNOHANG) == child)
            assert_int_equal(ptrace(PTRACE_SYSCALL, child, NULL, NULL), 0);
        assert_true(clock_now() < world.deadline);
        memset(large, 0, sizeof large);
        result = channel->operations->get(channel, &region, large, sizeof large, NULL);
        if (result == GET_REFUSED) {
            kill_and_drain(child);
            skip(); /* the system forbids direct copies */
        }
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_true(try_send(&world.at_node[OTHER], 8));
    poll_until_idle(HUB);
    assert_int_equal(world.at_hub[OTHER].received, 2);
    assert_int_equal(world.gets_done, 0);
    return child;
}

/* Rules: LIMIT-11 */
static void a_sender_that_stops_in_its_half_of_a_copy_holds_up_only_that_get(UNUSED void **state)
{
    pid_t child = start_pending_get();
    assert_int_equal(ptrace(PTRACE_CONT, child, NULL, NULL), 0);
    while (!world.gets_done)
        poll_node(HUB);
    /* Yama may let the parent copy and not the child. Then the get has to fail. */
    assert_true(world.gets_failed || is_filled_with(large, sizeof large, 'x'));
    kill_and_drain(child);
}

static void a_sender_that_dies_in_its_half_of_a_copy_fails_the_get(UNUSED void **state)
{
    kill_and_drain(start_pending_get());
    assert_int_equal(world.gets_failed, 1);
}

int main(int argc, char **argv)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    struct rlimit limit;
    if (!settings_load(problem) || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 1;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
#define TEST(function) cmocka_unit_test_teardown(function, close_world)
    const struct CMUnitTest tests[] = {
        TEST(receivers_that_stop_leave_room_for_the_others),
        TEST(frames_stay_whole_while_memory_moves_between_rings),
        TEST(a_busy_ring_gets_the_cells_of_idle_ones),
        TEST(a_ring_holds_as_much_payload_as_the_setting_says),
        TEST(an_answer_is_told_from_an_exchange),
        TEST(a_receiver_that_is_given_up_but_runs_reads_only_its_own_frames),
        TEST(polls_and_sleeps_do_not_touch_idle_peers),
        TEST(every_sleeper_is_woken_although_none_runs),
        TEST(a_writer_that_stops_at_any_instruction_keeps_no_other_from_waking_the_reader),
        TEST(a_sender_that_stops_in_its_half_of_a_copy_holds_up_only_that_get),
        TEST(a_sender_that_dies_in_its_half_of_a_copy_fails_the_get),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
