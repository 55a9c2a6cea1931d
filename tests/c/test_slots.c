/* The protocol of the slots, with one engine on both ends: its one peer is a mirror, whose slot area is the
 * engine's own and whose frames are those that the engine has sent. */
#include "base/memory.h"
#include "core/datatype/predefined.h"
#include "core/engine/engine.h"
#include "core/engine/frame_dispatch.h"
#include "core/engine/peer_close.h"
#include "core/engine/slot_reader.h"
#include "core/engine/slot_writer.h"

#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { WORLD = 7, CONTEXT = 11, TAG = 5 };

static struct engine engine;
static struct slot_area area;
static struct channel channel;
static struct process *mirror;
static struct context *context;
static struct frame frames[16];
static int frame_count, wakes;

static bool reserve(UNUSED struct channel *unused, size_t wanted, struct frame_space *space)
{
    assert_int_equal(wanted, 0);
    assert_in_range(frame_count, 0, array_length(frames) - 1);
    *space = (struct frame_space){.header = &frames[frame_count], .payload = frames};
    return true;
}

static void commit(UNUSED struct channel *unused)
{
    wakes += frames[frame_count++].kind == FRAME_SLOT_WAKE;
}

static void close_channel(UNUSED struct channel *unused)
{
}

static bool reflect_frames(UNUSED struct transport *unused)
{
    for (int i = 0; i < frame_count; i++)
        frame_dispatch_events.received(&channel, &frames[i], NULL, 0);
    bool busy = frame_count > 0;
    frame_count = 0;
    return busy;
}

static bool poll_nothing(UNUSED struct transport *unused)
{
    return false;
}

static bool reaches_nobody(UNUSED const struct transport *unused, UNUSED const struct contact *peer)
{
    return false;
}

static int64_t arm(UNUSED struct transport *unused)
{
    return NEVER;
}

static void close_transport(UNUSED struct transport *unused)
{
}

static struct transport transport;

static struct slot_address address_of(int number)
{
    return (struct slot_address){.key = 1000 + (uint64_t)number, .index = (unsigned)number % SLOT_COUNT};
}

static struct envelope envelope_of(int number)
{
    return (struct envelope){.context = context, .peer = mirror, .source = number, .tag = TAG};
}

static void connect_mirror(uint32_t rank)
{
    static const struct channel_operations operations = {
        .reserve = reserve, .commit = commit, .close = close_channel};
    struct process_id id = {WORLD, rank};
    channel = (struct channel){.operations = &operations, .peer_slot_area = &area};
    channel.owner = frame_dispatch_events.accepted(&transport, &channel, id);
    mirror = process_get(&engine, id);
    assert_false(slot_writer_reaches(mirror));
    assert_false(slot_find(mirror, address_of(-1), false, &(struct slot_view){0}));
    progress_poll(&engine.progress);
    assert_true(slot_writer_reaches(mirror));
}

static int set_up(UNUSED void **state)
{
    static const struct transport_operations operations = {.reaches = reaches_nobody,
                                                           .poll = reflect_frames,
                                                           .poll_connections = poll_nothing,
                                                           .arm = arm,
                                                           .close = close_transport};
    memset(&area, 0, sizeof area);
    frame_count = wakes = 0;
    transport = (struct transport){.operations = &operations, .shares_memory = true, .slot_area = &area};
    assert_int_equal(
        engine_open(&engine,
                    &(struct engine_setup){.self.id = {WORLD, 0}, .world_size = 3, .clock = &system_clock}),
        0);
    engine_add_transport(&engine, &transport);
    context = context_open(&engine, CONTEXT);
    connect_mirror(1);
    return 0;
}

static int tear_down(UNUSED void **state)
{
    engine_close(&engine);
    return 0;
}

/* Its first bytes are its number. */
static bool publish(int number, size_t bytes)
{
    static int payload[SLOT_MAX_BYTES / sizeof(int) + 1];
    struct envelope envelope = envelope_of(number);
    payload[0] = number;
    return slot_publish(&envelope, address_of(number),
                        &(struct buffer){payload, (MPI_Count)bytes, datatype_predefined(MPI_BYTE)}, &mirror,
                        1, SLOT_NO_PARTS);
}

static void take(int number, size_t bytes)
{
    struct slot_view view;
    assert_true(slot_find(mirror, address_of(number), false, &view));
    assert_int_equal(view.length, bytes);
    assert_memory_equal(view.bytes, &number, sizeof number);
    assert_true(slot_consume(mirror, address_of(number)));
}

static void receive(struct transfer *transfer, int number, int *value)
{
    struct envelope envelope = envelope_of(number);
    request_create(&transfer->request, &transfer_class, NULL);
    transfer_receive(transfer, &envelope, &(struct buffer){value, 1, datatype_predefined(MPI_INT)});
}

static void a_slot_is_taken_until_its_reader_is_done(UNUSED void **state)
{
    for (int number = 0; number < SLOT_COUNT; number++)
        assert_true(publish(number, sizeof(int)));
    assert_false(publish(SLOT_COUNT + 3, sizeof(int)));
    take(3, sizeof(int));
    assert_true(publish(SLOT_COUNT + 3, sizeof(int)));
    assert_false(publish(SLOT_COUNT + 2, sizeof(int)));
    take(SLOT_COUNT + 3, sizeof(int));
    take(2, sizeof(int));
}

static void long_payloads_share_the_pages(UNUSED void **state)
{
    assert_false(publish(0, SLOT_MAX_BYTES + 1));
    assert_true(publish(1, SLOT_MAX_BYTES / 2));
    assert_true(publish(2, SLOT_MAX_BYTES / 2 - 1));
    assert_false(publish(3, SLOT_INLINE_BYTES + 1));
    assert_true(publish(3, SLOT_INLINE_BYTES));
    take(1, SLOT_MAX_BYTES / 2);
    assert_true(publish(4, SLOT_MAX_BYTES / 2));
    take(2, SLOT_MAX_BYTES / 2 - 1);
    take(4, SLOT_MAX_BYTES / 2);
    assert_true(publish(5, SLOT_MAX_BYTES));
}

static void the_writers_own_part_is_not_copied(UNUSED void **state)
{
    enum { ELEMENTS = 1001, CUT = ELEMENTS / 2, LINE_ELEMENTS = 64 / sizeof(int) };
    int payload[ELEMENTS];
    struct buffer buffer = {payload, ELEMENTS, datatype_predefined(MPI_INT)};
    for (int own_part = 0; own_part < 2; own_part++) {
        for (int i = 0; i < ELEMENTS; i++)
            payload[i] = i + 1;
        memset(area.pages, 0, sizeof area.pages);
        struct envelope envelope = envelope_of(own_part);
        assert_true(slot_publish(&envelope, address_of(own_part), &buffer, &mirror, 1, own_part));
        struct slot_view view;
        assert_true(slot_find(mirror, address_of(own_part), false, &view));
        assert_int_equal(view.length, sizeof payload);
        int first = own_part == 0 ? CUT - CUT % LINE_ELEMENTS : 0;
        int end = own_part == 0 ? ELEMENTS : CUT;
        for (int i = 0; i < ELEMENTS; i++)
            assert_int_equal(((const int *)view.bytes)[i], i >= first && i < end ? i + 1 : 0);
        assert_true(slot_consume(mirror, address_of(own_part)));
    }
}

static void a_reader_learns_the_processor_of_its_writer(UNUSED void **state)
{
    cpu_set_t allowed, only;
    sched_getaffinity(0, sizeof allowed, &allowed);
    engine.progress.setup.oversubscribed = true;
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        if (!CPU_ISSET(processor, &allowed))
            continue;
        CPU_ZERO(&only);
        CPU_SET(processor, &only);
        assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
        assert_true(publish(processor, sizeof(int)));
        take(processor, sizeof(int));
        assert_false(slot_writer_is_elsewhere(mirror, processor));
        assert_true(slot_writer_is_elsewhere(mirror, processor + 1));
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
}

struct reading {
    struct transfer transfer;
    struct slot_watch watch;
    int value;
};

static void stop_watching(struct request *request)
{
    slot_unwatch(&container_of(request, struct reading, transfer.request)->watch);
}

static void start_reading(struct reading *reading, int number)
{
    *reading = (struct reading){0};
    receive(&reading->transfer, number, &reading->value);
    reading->transfer.request.on_complete = stop_watching;
    slot_watch(&reading->watch, &reading->transfer, address_of(number));
}

static void only_a_reader_that_sleeps_is_sent_a_frame(UNUSED void **state)
{
    for (int sleeps = 0; sleeps <= 1; sleeps++) {
        struct reading reading;
        struct sleep_plan plan;
        start_reading(&reading, 7 + sleeps);
        if (sleeps) {
            progress_arm(&engine.progress, &plan);
            assert_in_range(plan.timeout, 1,
                            SECOND); /* it looks again, in case the writer missed its request */
        }
        assert_true(publish(7 + sleeps, sizeof(int)));
        assert_int_equal(wakes, sleeps);
        progress_poll(&engine.progress);
        assert_true(reading.transfer.request.complete);
        assert_int_equal(reading.value, 7 + sleeps);
    }
}

static void the_slots_of_a_revoked_context_come_back(UNUSED void **state)
{
    assert_true(publish(0, sizeof(int)));
    context = context_open(&engine, CONTEXT + 1);
    assert_true(publish(1, sizeof(int)));
    transfer_fail_context(&engine, CONTEXT, MPIX_ERR_REVOKED);
    for (int tries = 0; !publish(SLOT_COUNT, sizeof(int)); tries++) {
        assert_in_range(tries, 0, 100);
        progress_poll(&engine.progress);
    }
    assert_false(publish(SLOT_COUNT + 1, sizeof(int)));
    take(1, sizeof(int));
}

/* Rules: FAIL-6 */
static void whole_publications_outlive_their_writer(UNUSED void **state)
{
    for (int number = 1; number <= 3; number++)
        assert_true(publish(number, sizeof(int)));
    take(1, sizeof(int));
    area.slots[3].key = 0; /* as if the writer was killed just before its last store */
    engine_fence_process(mirror, TERMINATION_IN_SCOPE);
    memset(&area, 0xff, sizeof area);
    for (int number = 1; number <= 3; number++) {
        struct transfer transfer;
        int value = 0;
        receive(&transfer, number, &value);
        assert_int_equal(transfer.request.error, number == 2 ? MPI_SUCCESS : MPI_ERR_PROC_ABORTED);
        assert_int_equal(value, number == 2 ? 2 : 0);
    }
}

/* Rules: FAIL-6 */
static void the_writer_may_end_before_a_watched_slot_is_polled(UNUSED void **state)
{
    static struct reading reading;
    start_reading(&reading, 1);
    assert_true(publish(1, sizeof(int)));
    engine_fence_process(mirror, TERMINATION_IN_SCOPE);
    assert_true(reading.transfer.request.complete);
    assert_int_equal(reading.transfer.request.error, MPI_SUCCESS);
    assert_int_equal(reading.value, 1);
}

static void a_publication_is_taken_before_its_writer_counts_as_finalizing(UNUSED void **state)
{
    enum { READINGS = 1000, LAST = READINGS - 1 }; /* far more than one poll looks at */
    static struct reading readings[READINGS];
    for (int number = 0; number < READINGS; number++)
        start_reading(&readings[number], number);
    assert_int_equal(transfer_diagnose(&readings[LAST].transfer.request), MPI_SUCCESS);
    assert_true(publish(LAST, sizeof(int)));
    engine_begin_finalize(&engine);
    progress_poll(&engine.progress);
    assert_int_equal(transfer_diagnose(&readings[0].transfer.request), MPI_ERR_OTHER);
    assert_int_equal(transfer_diagnose(&readings[LAST].transfer.request), MPI_SUCCESS);
    assert_int_equal(readings[LAST].value, LAST);
}

/* Returns the old mirror, whose channel stays open. */
static struct process *connect_another_mirror(void)
{
    static struct channel first_channel;
    struct process *first = mirror;
    first_channel = channel;
    first->peer->lanes->channel = &first_channel;
    connect_mirror(2);
    return first;
}

/* MPI_Comm_disconnect ends with a barrier, which one member may leave long before another has read it. */
static void a_disconnected_reader_keeps_its_slots_until_it_leaves(UNUSED void **state)
{
    assert_true(publish(1, sizeof(int)));
    assert_true(publish(2, sizeof(int)));
    slot_writer_forget(mirror->peer);
    struct process *slow = connect_another_mirror();
    for (int tries = 0; tries < 100; tries++)
        assert_false(publish(SLOT_COUNT + 1, sizeof(int)));
    assert_true(slot_find(slow, address_of(1), false, &(struct slot_view){0}));
    assert_true(slot_consume(slow, address_of(1)));
    slot_reader_leave_lane(slow->peer->lanes);
    assert_true(publish(SLOT_COUNT + 2, sizeof(int)));
}

/* Rules: RECOVER-2 */
static void a_reader_that_was_given_up_does_not_trust_what_it_reads(UNUSED void **state)
{
    assert_true(publish(1, sizeof(int)));
    assert_true(slot_find(mirror, address_of(1), false, &(struct slot_view){0}));
    peer_mark_lost(mirror->peer);
    struct process *given_up = connect_another_mirror();
    assert_true(publish(SLOT_COUNT + 1, sizeof(int)));
    assert_false(slot_consume(given_up, address_of(1)));
    take(SLOT_COUNT + 1, sizeof(int));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_slot_is_taken_until_its_reader_is_done, set_up, tear_down),
        cmocka_unit_test_setup_teardown(long_payloads_share_the_pages, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_writers_own_part_is_not_copied, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reader_learns_the_processor_of_its_writer, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_a_reader_that_sleeps_is_sent_a_frame, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_slots_of_a_revoked_context_come_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(whole_publications_outlive_their_writer, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_writer_may_end_before_a_watched_slot_is_polled, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_publication_is_taken_before_its_writer_counts_as_finalizing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_disconnected_reader_keeps_its_slots_until_it_leaves, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_reader_that_was_given_up_does_not_trust_what_it_reads, set_up,
                                        tear_down),
    };
    datatype_predefine_all();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
