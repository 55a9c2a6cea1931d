/* A wait says what it waits for, as data. The engine here has no transport, and sends to itself. */
#include "core/datatype/predefined.h"
#include "core/engine/engine.h"
#include "core/engine/transfer.h"
#include "core/progress/wait.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { WORLD = 7, CONTEXT = 42, OTHER_RANK = 3 };

static struct engine engine;
static struct context *context;
static struct transfer first, second;
static struct wait_description description;

static int open_engine(UNUSED void **state)
{
    struct engine_setup setup = {.self.id.world = WORLD, .world_size = 4, .clock = &system_clock};
    int error = engine_open(&engine, &setup);
    context = context_open(&engine, CONTEXT);
    request_create(&first.request, &transfer_class, NULL);
    request_create(&second.request, &transfer_class, NULL);
    return error;
}

static int close_engine(UNUSED void **state)
{
    wait_description_clear(&description);
    engine_close(&engine);
    return 0;
}

static struct buffer no_bytes(void)
{
    static char byte;
    return (struct buffer){.address = &byte, .datatype = datatype_predefined(MPI_BYTE)};
}

static void receive(struct transfer *transfer, int source, int tag)
{
    struct envelope envelope = {.context = context, .source = source, .tag = tag};
    struct buffer buffer = no_bytes();
    if (source != MPI_ANY_SOURCE)
        envelope.peer = process_get(&engine, (struct process_id){.world = WORLD, .rank = (uint64_t)source});
    transfer_receive(transfer, &envelope, &buffer);
}

static void assert_leaf(size_t index, enum wait_kind kind, int depth, struct process_id peer, int tag)
{
    const struct wait_node *node = &description.nodes[index];
    assert_int_equal(node->kind, kind);
    assert_int_equal(node->depth, depth);
    assert_true(process_id_equal(node->peer, peer));
    assert_int_equal(node->context, CONTEXT);
    assert_int_equal(node->tag, tag);
}

static void a_synchronous_send_waits_for_a_receive_until_it_is_complete(UNUSED void **state)
{
    struct buffer buffer = no_bytes();
    transfer_send(&first, &(struct envelope){.context = context, .peer = engine.self, .tag = 5}, &buffer,
                  true);
    request_describe(&first.request, &description);
    assert_int_equal(description.count, 1);
    assert_leaf(0, WAIT_RECEIVE, 0, engine.self->contact.id, 5);

    receive(&second, 0, 5);
    assert_int_equal(request_await(&engine.progress, &first.request), MPI_SUCCESS);
    request_describe(&first.request, &description);
    assert_int_equal(description.count, 1);
}

static bool either_is_complete(UNUSED void *subject)
{
    return first.request.complete || second.request.complete;
}

static void describe_either(UNUSED void *subject, struct wait_description *into)
{
    wait_description_begin(into, WAIT_ANY_OF);
    request_describe(&first.request, into);
    request_describe(&second.request, into);
    wait_description_end(into);
}

static void describe_and_end_the_wait(UNUSED struct work_item *work)
{
    assert_true(wait_describe_all(&engine.progress, &description));
    transfer_cancel(&first);
}

static void a_wait_can_be_described_while_it_is_under_way(UNUSED void **state)
{
    static const struct wait_class class = {.is_over = either_is_complete, .describe = describe_either};
    struct work_item work = {.run = describe_and_end_the_wait};
    receive(&first, OTHER_RANK, 5);
    receive(&second, MPI_ANY_SOURCE, MPI_ANY_TAG);
    progress_defer(&engine.progress, &work);
    wait_until(&engine.progress, &class, NULL);

    assert_false(wait_describe_all(&engine.progress, &description));
    assert_int_equal(description.count, 3);
    assert_int_equal(description.nodes[0].kind, WAIT_ANY_OF);
    assert_leaf(1, WAIT_MESSAGE, 1, (struct process_id){.world = WORLD, .rank = OTHER_RANK}, 5);
    assert_leaf(2, WAIT_MESSAGE, 1, (struct process_id){0}, MPI_ANY_TAG);
}

int main(void)
{
    datatype_predefine_all();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_synchronous_send_waits_for_a_receive_until_it_is_complete,
                                        open_engine, close_engine),
        cmocka_unit_test_setup_teardown(a_wait_can_be_described_while_it_is_under_way, open_engine,
                                        close_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
