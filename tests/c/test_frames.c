/* Frames that no engine would send, handed to the engine by a channel of the test's own. Each payload is a
 * heap block of exactly its length, so that a sanitizer sees a read past its end. */
#include "base/memory.h"
#include "core/datatype/predefined.h"
#include "core/engine/active_message.h"
#include "core/engine/engine.h"
#include "core/engine/frame_dispatch.h"
#include "core/engine/library_engine.h"
#include "core/engine/unexpected_message.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <errno.h>
#include <malloc.h>

enum { WORLD = 7, CONTEXT = 1 };

static struct channel channel;
static struct process_id peer = {WORLD, 0};
static bool is_closed, is_reported;
static struct frame last_sent;

static bool reserve(UNUSED struct channel *unused, size_t wanted, struct frame_space *space)
{
    static char payload[1024];
    *space = (struct frame_space){&last_sent, payload, wanted};
    return true;
}

static void commit(UNUSED struct channel *unused)
{
}

static void close_channel(UNUSED struct channel *unused)
{
    is_closed = true;
}

static struct transport transport;

static void on_lost(UNUSED struct process *process)
{
    is_reported = true;
}

static void connect_new_peer(void)
{
    static const struct channel_operations operations = {
        .reserve = reserve, .commit = commit, .close = close_channel};
    channel = (struct channel){.operations = &operations};
    is_closed = is_reported = false;
    peer.rank++;
    channel.owner = frame_dispatch_events.accepted(&transport, &channel, peer);
}

static void arrive(struct frame frame, size_t bytes)
{
    assert_false(is_closed);
    void *payload = memory_zeroed(1, bytes);
    if (frame.kind == FRAME_EAGER || frame.kind == FRAME_RTS)
        frame.context = CONTEXT;
    frame_dispatch_events.received(&channel, &frame, payload, bytes);
    free(payload);
}

static void assert_rejected(const char *reason)
{
    assert_true(is_closed && is_reported);
    assert_int_equal(channel.error, EPROTO);
    assert_non_null(strstr(channel.error_text, reason));
}

static void a_frame_that_is_wrong_in_itself_breaks_the_connection(UNUSED void **state)
{
    static const struct {
        struct frame frame;
        size_t bytes;
        const char *reason;
    } cases[] = {
        {{.kind = FRAME_EAGER, .length = 8}, 300, "more bytes"},
        {{.kind = FRAME_EAGER, .length = UINT64_MAX - 8}, 300, "too long"},
        {{.kind = FRAME_EAGER, .length = CHANNEL_MAX_EAGER_LIMIT + 1}, 0, "too long"},
        {{.kind = FRAME_EAGER, .source = MPI_ANY_SOURCE}, 0, "source"},
        {{.kind = FRAME_EAGER, .tag = MPI_ANY_TAG}, 0, "tag"},
        {{.kind = FRAME_RTS, .source = MPI_PROC_NULL}, sizeof(struct channel_region), "source"},
        {{.kind = FRAME_RTS}, 300, "wrong size"},
        {{.kind = FRAME_RTS}, 0, "wrong size"},
        {{.kind = FRAME_RTS, .length = UINT64_MAX}, sizeof(struct channel_region), "too long"},
        {{.kind = FRAME_ACTIVE_MESSAGE, .length = 8}, 300, "more bytes"},
        {{.kind = FRAME_ACTIVE_MESSAGE, .length = UINT64_MAX - 8}, 300, "too long"},
        {{.kind = FRAME_ACTIVE_MESSAGE, .active_message.kind = AM_KINDS}, 0, "unknown kind"},
        {{.kind = FRAME_ACTIVE_MESSAGE, .active_message.kind = -1}, 0, "unknown kind"},
        {{.kind = FRAME_DATA}, 1, "more bytes"},
        {{.kind = FRAME_DATA_ABORT}, 0, "without an error"},
        {{.kind = FRAME_FINALIZE_ANSWER}, 7, "wrong size"},
        {{.kind = FRAME_FIN}, 1, "has none"},
        {{.kind = 200}, 0, "unknown kind"},
    };
    for (size_t i = 0; i < array_length(cases); i++) {
        connect_new_peer();
        arrive(cases[i].frame, cases[i].bytes);
        assert_rejected(cases[i].reason);
    }
    assert_null(unexpected_find(context_for_arrival(library_engine, CONTEXT), MPI_ANY_SOURCE, MPI_ANY_TAG));
    assert_non_null(strstr(engine_first_connection_error(library_engine), "rank 1: it sent more bytes"));
}

static void a_payload_must_go_on_as_it_was_announced(UNUSED void **state)
{
    static const struct frame starts[] = {
        {.kind = FRAME_EAGER, .length = 1000},
        {.kind = FRAME_ACTIVE_MESSAGE, .active_message.kind = AM_WINDOW, .length = 1000}};
    for (size_t i = 0; i < array_length(starts); i++) {
        connect_new_peer();
        arrive(starts[i], 400);
        arrive((struct frame){.kind = FRAME_DATA}, 600);
        arrive(starts[i], 400);
        arrive((struct frame){.kind = FRAME_DATA}, 601);
        assert_rejected("more bytes");

        connect_new_peer();
        arrive(starts[i], 400);
        arrive((struct frame){.kind = FRAME_EAGER}, 0);
        assert_rejected("in the middle");

        connect_new_peer();
        arrive(starts[i], 400);
        assert_null(frame_dispatch_events.place(&channel, 601));
        assert_rejected("attached");
    }
}

static void a_rendezvous_must_bring_the_bytes_that_were_asked_for(UNUSED void **state)
{
    enum { TAG = 5 };
    static char buffer[100];
    static struct transfer receive;
    connect_new_peer();
    request_create(&receive.request, &transfer_class, NULL);
    transfer_receive(&receive,
                     &(struct envelope){context_open(library_engine, CONTEXT), NULL, MPI_ANY_SOURCE, TAG},
                     &(struct buffer){buffer, sizeof buffer, datatype_predefined(MPI_BYTE)});
    arrive((struct frame){.kind = FRAME_RTS, .tag = TAG, .length = sizeof buffer},
           sizeof(struct channel_region));
    assert_int_equal(last_sent.kind, FRAME_CTS);
    arrive((struct frame){.kind = FRAME_DATA_FIRST,
                          .data_first.receive_id = last_sent.cts.receive_id,
                          .length = 50},
           50);
    assert_rejected("asked for");
    assert_false(receive.request.complete);
}

static void a_failed_process_stays_failed_and_takes_little_memory(UNUSED void **state)
{
    enum { COUNT = 1000, MAX_BYTES_EACH = 64 };
    struct mallinfo2 before = mallinfo2();
    uint64_t first_order = library_engine->terminated_count + 1;
    for (uint64_t i = 0; i < COUNT; i++) {
        struct process *process =
            process_get(library_engine, (struct process_id){(i + 1) * 0x9e3779b97f4a7c15, i % 3});
        engine_fence_process(process, i % 2 ? TERMINATION_SIGNAL : TERMINATION_QUIT);
        process_release(process);
    }
    assert_true(mallinfo2().uordblks <= before.uordblks + (size_t)COUNT * MAX_BYTES_EACH);
    for (uint64_t i = 0; i < COUNT; i++) {
        struct process_id id = {(i + 1) * 0x9e3779b97f4a7c15, i % 3};
        struct process *process = process_get(library_engine, id);
        assert_int_equal(process_state(process), i % 2 ? PROCESS_FAILED : PROCESS_LEFT);
        assert_int_equal(process->termination_order, first_order + i);
        process_release(process);
        assert_null(frame_dispatch_events.accepted(&transport, &channel, id));
    }
}

int main(void)
{
    datatype_predefine_all();
    transport.owner = library_engine;
    if (engine_open(library_engine, &(struct engine_setup){.self.id = {WORLD, 0},
                                                           .world_size = 100,
                                                           .clock = &system_clock,
                                                           .channel_lost = on_lost}))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_that_is_wrong_in_itself_breaks_the_connection),
        cmocka_unit_test(a_payload_must_go_on_as_it_was_announced),
        cmocka_unit_test(a_rendezvous_must_bring_the_bytes_that_were_asked_for),
        cmocka_unit_test(a_failed_process_stays_failed_and_takes_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
