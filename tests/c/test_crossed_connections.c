/* Two processes connect to each other at once. The higher may move to the other's channel only while it has
 * sent nothing on its own, or later messages could overtake earlier ones. */
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/engine/peer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static struct frame header;
static const struct frame_space space = {.header = &header};

static void commit(UNUSED struct channel *channel)
{
}

static void commit_zcopy(UNUSED struct channel *channel, UNUSED const void *buffer, UNUSED size_t bytes,
                         UNUSED struct channel_region *region)
{
}

static bool flush(UNUSED struct channel *channel)
{
    return true;
}

static const struct channel_operations operations = {
    .commit = commit, .commit_zcopy = commit_zcopy, .flush = flush};
static struct channel own = {.operations = &operations}, theirs = {.operations = &operations};

static bool reaches(UNUSED const struct transport *transport, UNUSED const struct contact *peer)
{
    return true;
}

static struct channel *connect_own(UNUSED struct transport *transport, UNUSED const struct contact *peer,
                                   UNUSED void *owner)
{
    return &own;
}

static int become_rank_100(UNUSED void **state)
{
    static const struct transport_operations transport_operations = {.reaches = reaches,
                                                                     .connect = connect_own};
    static struct transport transport = {.operations = &transport_operations};
    int error =
        engine_open(library_engine,
                    &(struct engine_setup){.self.id = {1, 100}, .world_size = 256, .clock = &system_clock});
    engine_add_transport(library_engine, &transport);
    return error;
}

static struct peer *connect_to(uint64_t rank)
{
    struct process *process = process_get(library_engine, (struct process_id){1, rank});
    process_set_contact(process, &process->contact);
    struct peer *peer = peer_of(process);
    assert_true(peer_may_write_now(peer));
    return peer;
}

static const struct channel *choice_after_accepting(struct peer *peer)
{
    peer_add_lane(peer, &theirs);
    return peer->lane->channel;
}

static void only_the_higher_gives_up_an_unused_channel(UNUSED void **state)
{
    assert_ptr_equal(choice_after_accepting(connect_to(0)), &theirs);
    assert_ptr_equal(choice_after_accepting(connect_to(200)), &own);
}

static void a_channel_that_carried_a_frame_is_kept(UNUSED void **state)
{
    struct peer *peer = connect_to(1);
    peer_commit(peer, &space, (struct frame){.kind = FRAME_EAGER});
    assert_ptr_equal(choice_after_accepting(peer), &own);
}

static void a_channel_that_carried_a_zcopy_payload_is_kept(UNUSED void **state)
{
    struct channel_region region;
    struct peer *peer = connect_to(2);
    peer_commit_zcopy(peer, &space, (struct frame){.kind = FRAME_EAGER}, "bytes", 5, &region);
    assert_ptr_equal(choice_after_accepting(peer), &own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_higher_gives_up_an_unused_channel),
                                       cmocka_unit_test(a_channel_that_carried_a_frame_is_kept),
                                       cmocka_unit_test(a_channel_that_carried_a_zcopy_payload_is_kept)};
    return cmocka_run_group_tests(tests, become_rank_100, NULL);
}
