/* One node of the control plane, in situations that whole jobs meet only by a race. */
#include "base/clock.h"
#include "ft/protocol/node.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { OWN_WORLD = 7, OTHER_WORLD = 8 };
#define TIMEOUT SECOND

static struct {
    struct node node;
    int64_t now;
    struct datagram question; /* the last quorum ping or facts for `friend` */
    struct process_id friend;
    int accusations, terminations, terminated_in_state[PROCESS_FINALIZED + 1];
} rig;

static void note_question(struct node *node, const struct datagram *datagram)
{
    (void)node;
    if (process_id_equal(datagram->to, rig.friend) &&
        (datagram->kind == DATAGRAM_QUORUM_PING || datagram->kind == DATAGRAM_FACTS))
        rig.question = *datagram;
}

static void on_terminated(struct node *node, uint64_t world, struct rank_range ranks,
                          enum termination_cause cause)
{
    (void)node, (void)world;
    rig.terminated_in_state[termination_state(cause)] += (int)(ranks.end - ranks.first);
}

static void on_must_terminate(struct node *node, const struct termination *termination, bool everyone)
{
    (void)node, (void)termination, (void)everyone;
    rig.terminations++;
}

static void note_accusation(struct node *node, struct process_id process)
{
    (void)node, (void)process;
    rig.accusations++;
}

static void create(uint32_t rank, uint32_t size)
{
    static const struct node_driver driver = {.send = note_question,
                                              .terminated = on_terminated,
                                              .must_terminate = on_must_terminate,
                                              .accuse = note_accusation};
    rig = (__typeof__(rig)){.now = SECOND};
    node_create(&rig.node, &(struct node_setup){{OWN_WORLD, rank}, size, TIMEOUT, PARTITION_ANCHOR, &driver},
                rig.now);
}

static int destroy(void **state)
{
    (void)state;
    node_destroy(&rig.node);
    return 0;
}

static void hear(struct datagram datagram)
{
    datagram.to = rig.node.setup.self;
    node_receive(&rig.node, &datagram, datagram_bytes(&datagram), rig.now);
}

static void run_until(int64_t time)
{
    while (rig.node.deadline <= time)
        node_tick(&rig.node, rig.now = rig.node.deadline);
    rig.now = time;
}

/* Of five, ranks 3 and 4 hear only each other. The majority must get its accusations in first. */
static void a_dead_rank_does_not_count_as_heard(void **state)
{
    (void)state;
    create(4, 5);
    rig.friend = (struct process_id){OWN_WORLD, 3};
    run_until(rig.now + TIMEOUT - TIMEOUT / 8);
    assert_int_equal(rig.question.kind, DATAGRAM_QUORUM_PING);
    int64_t called = rig.question.value;
    hear((struct datagram){DATAGRAM_QUORUM_ACK, .from = rig.friend, .value = called});
    node_report(&rig.node, rig.friend, TERMINATION_SILENCE, false, rig.now);
    run_until(called + TIMEOUT + TIMEOUT / 4);
    assert_int_equal(rig.accusations, 0);
    run_until(called + 3 * TIMEOUT);
    assert_true(rig.accusations >= 3);
}

static void hear_from_partner(bool is_disconnecting, struct fact fact)
{
    create(0, 1);
    for (uint64_t rank = 0; rank < 2; rank++)
        node_connect(&rig.node, (struct process_id){OTHER_WORLD, rank}, true, rig.now);
    node_set_disconnecting(&rig.node, OTHER_WORLD, is_disconnecting);
    hear((struct datagram){DATAGRAM_FACTS, is_disconnecting ? DATAGRAM_DISCONNECTING : 0, .fact_count = 1,
                           .from = {OTHER_WORLD, 1}, .value = 1, .facts = {fact}});
}

static const struct fact quit = {FACT_SCOPE, TERMINATION_QUIT, .origin = {OTHER_WORLD, 0}};

static void a_quit_crosses_to_a_connected_world(void **state)
{
    (void)state;
    hear_from_partner(false, quit);
    assert_int_equal(rig.terminations, 1);
}

static void a_quit_does_not_cross_a_parting(void **state)
{
    (void)state;
    hear_from_partner(true, quit);
    assert_int_equal(rig.terminations, 0);
    assert_int_equal(rig.terminated_in_state[PROCESS_LEFT], 2);
}

static void a_quit_does_not_reach_one_that_has_disconnected(void **state)
{
    (void)state;
    create(0, 1);
    rig.friend = (struct process_id){OTHER_WORLD, 0};
    node_connect(&rig.node, rig.friend, true, rig.now);
    node_set_disconnecting(&rig.node, OTHER_WORLD, true);
    node_announce(&rig.node, &(struct termination){rig.node.setup.self, TERMINATION_QUIT, 0}, NULL, 0,
                  rig.now);
    struct datagram news = rig.question;
    assert_int_equal(news.fact_count, 1);
    destroy(state);
    create(0, 1);
    news.from.world = OTHER_WORLD;
    hear(news);
    assert_int_equal(rig.terminations, 0);
}

static void a_crash_beyond_a_parting_is_no_failure(void **state)
{
    (void)state;
    hear_from_partner(true,
                      (struct fact){FACT_TERMINATED, TERMINATION_VANISHED, .world = OTHER_WORLD, .end = 1});
    assert_int_equal(rig.terminated_in_state[PROCESS_FAILED], 0);
    assert_int_equal(rig.terminated_in_state[PROCESS_LEFT], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_dead_rank_does_not_count_as_heard, destroy),
        cmocka_unit_test_teardown(a_quit_crosses_to_a_connected_world, destroy),
        cmocka_unit_test_teardown(a_quit_does_not_cross_a_parting, destroy),
        cmocka_unit_test_teardown(a_quit_does_not_reach_one_that_has_disconnected, destroy),
        cmocka_unit_test_teardown(a_crash_beyond_a_parting_is_no_failure, destroy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
