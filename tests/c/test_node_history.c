/* What a node of the control plane keeps and sends of the past, also after many worlds have come and gone,
 * and what it makes of datagrams that name ranks which do not exist. */
#include "base/clock.h"
#include "base/compiler.h"
#include "ft/protocol/gossip.h"
#include "ft/protocol/membership.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { OWN_WORLD = 7, FIRST_CHILD = 100, GENERATIONS = 2000 };
#define TIMEOUT SECOND
#define GENERATION_TIME (100 * MILLISECOND)

static struct {
    struct node node;
    int64_t now;
    struct datagram last_sent;
    int datagrams_sent, facts_sent, ranks_ended;
    int revocations, ranks_ended_at_revocation;
    bool has_finalized;
} rig;

static void note_sent(UNUSED struct node *node, const struct datagram *datagram)
{
    rig.last_sent = *datagram;
    rig.datagrams_sent++;
    rig.facts_sent += (int)datagram->fact_count;
}

static void note_ended(UNUSED struct node *node, UNUSED uint64_t world, struct rank_range ranks,
                       UNUSED enum termination_cause cause)
{
    rig.ranks_ended += (int)(ranks.end - ranks.first);
}

static void ignore_must_terminate(UNUSED struct node *node, UNUSED const struct termination *termination,
                                  UNUSED bool everyone)
{
}

static void note_revoked(UNUSED struct node *node, UNUSED uint64_t context)
{
    rig.revocations++;
    rig.ranks_ended_at_revocation = rig.ranks_ended;
}

static void note_finalized(UNUSED struct node *node)
{
    rig.has_finalized = true;
}

static void create(uint32_t size)
{
    static const struct node_driver driver = {.send = note_sent,
                                              .terminated = note_ended,
                                              .must_terminate = ignore_must_terminate,
                                              .revoked = note_revoked,
                                              .finalized = note_finalized};
    rig = (__typeof__(rig)){.now = SECOND};
    node_create(&rig.node, &(struct node_setup){{OWN_WORLD, 0}, size, TIMEOUT, PARTITION_ANCHOR, &driver},
                rig.now);
}

static int destroy(UNUSED void **state)
{
    node_destroy(&rig.node);
    return 0;
}

static void hear(struct datagram datagram)
{
    datagram.to = rig.node.setup.self;
    node_receive(&rig.node, &datagram, datagram_bytes(&datagram), rig.now);
}

static void hear_fact(struct process_id from, struct fact fact)
{
    hear((struct datagram){DATAGRAM_FACTS, .fact_count = 1, .from = from, .value = 1, .facts = {fact}});
}

/* Returns how many facts the child has been sent when it has confirmed them all. */
static int spawn(struct process_id child)
{
    rig.facts_sent = 0;
    int64_t position = node_history_position(&rig.node);
    node_connect(&rig.node, child, true, rig.now);
    node_skip_history(&rig.node, child.world, position);
    node_tick(&rig.node, rig.now);
    while (!gossip_is_acked_by(&rig.node, child))
        hear((struct datagram){DATAGRAM_FACTS_ACK, .from = child, .value = rig.last_sent.value});
    return rig.facts_sent;
}

/* Every other child crashes, and the rest quit alone. */
static int live_one_generation(uint64_t number)
{
    struct process_id child = {FIRST_CHILD + number, 0};
    int facts = spawn(child);
    if (number % 2)
        node_report(&rig.node, child, TERMINATION_VANISHED, true, rig.now);
    else
        hear_fact(child, (struct fact){FACT_SCOPE, TERMINATION_QUIT, .origin = child, .world = child.world,
                                       .end = 1});
    node_revoke(&rig.node, number + 1, rig.now);
    node_disconnect(&rig.node, child, rig.now);
    rig.now += GENERATION_TIME;
    return facts;
}

static void a_new_world_is_not_sent_the_past(UNUSED void **state)
{
    create(1);
    for (uint64_t number = 0; number < GENERATIONS; number++)
        assert_in_range(live_one_generation(number), 0, DATAGRAM_FACT_LIMIT);
}

static void what_is_kept_of_dead_worlds_is_bounded(UNUSED void **state)
{
    create(1);
    for (uint64_t number = 0; number < GENERATIONS; number++)
        live_one_generation(number);
    assert_int_equal(rig.ranks_ended, GENERATIONS);
    assert_null(rig.node.memberships->next);
    node_tick(&rig.node, rig.now += node_news_lifetime(&rig.node) + SECOND);
    assert_int_equal(HASH_COUNT(rig.node.remembered), 0);
    assert_int_equal(HASH_COUNT(rig.node.log), 0);
}

static void a_new_world_is_sent_what_it_needs_to_finalize(UNUSED void **state)
{
    create(1);
    for (uint64_t number = 0; number < 100; number++)
        live_one_generation(number);
    struct process_id waiting = {FIRST_CHILD - 1, 0};
    hear_fact(waiting, (struct fact){FACT_ENTERED, .world = waiting.world});
    spawn((struct process_id){FIRST_CHILD - 2, 0});
    assert_int_equal(rig.last_sent.fact_count, 1);
    assert_int_equal(rig.last_sent.facts[0].kind, FACT_ENTERED);
}

static void a_silent_process_is_refused_however_late_it_wakes(UNUSED void **state)
{
    create(1);
    struct process_id child = {FIRST_CHILD, 0};
    spawn(child);
    node_report(&rig.node, child, TERMINATION_SILENCE, false, rig.now);
    node_disconnect(&rig.node, child, rig.now);
    node_tick(&rig.node, rig.now += 3600 * SECOND);
    hear((struct datagram){DATAGRAM_PING, .from = child});
    assert_int_equal(rig.last_sent.kind, DATAGRAM_FENCED);
}

static void finalize_query_does_not_wait_for_a_world_that_died_long_ago(UNUSED void **state)
{
    create(1);
    struct process_id child = {FIRST_CHILD, 0}, grandchild = {FIRST_CHILD + 1, 0};
    spawn(child);
    hear_fact(child, (struct fact){FACT_CONNECTED, .origin = child, .world = grandchild.world, .end = 1});
    hear_fact(child, (struct fact){FACT_ENTERED, .world = child.world});
    node_report(&rig.node, grandchild, TERMINATION_VANISHED, false, rig.now);
    node_tick(&rig.node, rig.now += 3600 * SECOND);
    node_finalize(&rig.node, true, rig.now);
    assert_true(rig.has_finalized);
}

static void ranks_beyond_the_world_are_ignored(UNUSED void **state)
{
    enum { SIZE = 4 };
    create(SIZE);
    struct process_id peer = {OWN_WORLD, 1}, nobody = {OWN_WORLD, SIZE};
    hear((struct datagram){DATAGRAM_READY, .from = nobody});
    hear((struct datagram){DATAGRAM_PING_REQ, .from = peer, .subject = nobody});
    assert_int_equal(rig.datagrams_sent, 0);
    hear_fact(peer, (struct fact){FACT_TERMINATED, TERMINATION_VANISHED, .world = OWN_WORLD, .first = 2,
                                  .end = SIZE + 1});
    hear_fact(peer, (struct fact){FACT_SCOPE, TERMINATION_QUIT, .origin = nobody});
    assert_int_equal(rig.node.log_length, 0);
    hear_fact(peer, (struct fact){FACT_TERMINATED, TERMINATION_VANISHED, .world = OWN_WORLD, .first = 2,
                                  .end = SIZE});
    assert_int_equal(rig.ranks_ended, 2);
}

static void a_revocation_does_not_overtake_the_launchers_report_of_a_death(UNUSED void **state)
{
    enum { SIZE = 4, CONTEXT = 5 };
    struct process_id author = {OWN_WORLD, 1}, dead = {OWN_WORLD, 2};
    create(SIZE);
    node_report(&rig.node, dead, TERMINATION_VANISHED, false, rig.now);
    node_revoke(&rig.node, CONTEXT, rig.now);
    assert_int_equal(rig.last_sent.fact_count, 1);
    struct fact revocation = rig.last_sent.facts[0];
    node_destroy(&rig.node);

    create(SIZE);
    hear_fact(author, revocation);
    assert_int_equal(rig.ranks_ended_at_revocation, 1);
    assert_int_equal(node_termination_of(&rig.node, dead), TERMINATION_VANISHED);
}

static void a_revocation_is_learnt_once_whatever_failures_its_authors_knew_of(UNUSED void **state)
{
    enum { SIZE = 4, CONTEXT = 5 };
    struct process_id first_author = {OWN_WORLD, 1}, dead = {OWN_WORLD, 2}, second_author = {OWN_WORLD, 3};
    create(SIZE);
    hear_fact(first_author, (struct fact){FACT_REVOKE, .world = CONTEXT});
    hear_fact(second_author,
              (struct fact){FACT_REVOKE, TERMINATION_VANISHED, .origin = dead, .world = CONTEXT});
    assert_int_equal(rig.revocations, 1);
    assert_int_equal(rig.ranks_ended, 1);
    /* The launcher's report would now be no news, and so would not be passed on to a world of another job. */
    assert_int_equal(rig.last_sent.facts[rig.last_sent.fact_count - 1].kind, FACT_TERMINATED);
}

/* Rules: DETECT-6 */
static void a_forwarded_revocation_is_gossiped_only_ahead_of_a_later_fact(UNUSED void **state)
{
    enum { SIZE = 4, CONTEXT = 5 };
    struct process_id author = {OWN_WORLD, 1};
    create(SIZE);
    node_report_revocation(&rig.node, CONTEXT, author, rig.now);
    assert_int_equal(rig.facts_sent, 0);
    assert_true(node_gossip_is_flushed(&rig.node) && node_may_forward_revocation(&rig.node));

    struct termination quit = {.origin = rig.node.setup.self, .cause = TERMINATION_QUIT};
    node_announce(&rig.node, &quit, NULL, 0, rig.now);
    assert_int_equal(rig.last_sent.fact_count, 2);
    assert_int_equal(rig.last_sent.facts[0].kind, FACT_REVOKE);
    assert_int_equal(rig.last_sent.facts[1].kind, FACT_SCOPE);
}

static void a_forwarded_revocation_neither_overtakes_nor_holds_back_an_earlier_fact(UNUSED void **state)
{
    enum { SIZE = 4, CONTEXT = 5 };
    struct process_id author = {OWN_WORLD, 1}, dead = {OWN_WORLD, 2};
    create(SIZE);
    node_report(&rig.node, dead, TERMINATION_VANISHED, true, rig.now);
    assert_false(node_may_forward_revocation(&rig.node));
    node_report_revocation(&rig.node, CONTEXT, author, rig.now);
    assert_false(node_gossip_is_flushed(&rig.node));
}

static void a_forwarded_revocation_is_gossiped_to_another_world(UNUSED void **state)
{
    enum { SIZE = 4, CONTEXT = 5 };
    struct process_id author = {OWN_WORLD, 1}, child = {FIRST_CHILD, 0};
    create(SIZE);
    spawn(child);
    node_report_revocation(&rig.node, CONTEXT, author, rig.now);
    assert_int_equal(rig.facts_sent, 1);
    assert_int_equal(rig.last_sent.to.world, child.world);
}

static void forwarded_revocations_do_not_hold_up_the_end_of_the_finalize_barrier(UNUSED void **state)
{
    enum { SIZE = 2, REVOCATIONS = 10 * DATAGRAM_FACT_LIMIT };
    struct process_id peer = {OWN_WORLD, 1};
    create(SIZE);
    for (uint64_t context = 1; context <= REVOCATIONS; context++)
        node_report_revocation(&rig.node, context, peer, rig.now);
    hear((struct datagram){DATAGRAM_READY, .from = peer});
    node_finalize(&rig.node, true, rig.now);
    assert_int_equal(rig.facts_sent, 1);
    assert_int_equal(rig.last_sent.facts[0].kind, FACT_ENTERED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_new_world_is_not_sent_the_past, destroy),
        cmocka_unit_test_teardown(what_is_kept_of_dead_worlds_is_bounded, destroy),
        cmocka_unit_test_teardown(a_new_world_is_sent_what_it_needs_to_finalize, destroy),
        cmocka_unit_test_teardown(a_silent_process_is_refused_however_late_it_wakes, destroy),
        cmocka_unit_test_teardown(finalize_query_does_not_wait_for_a_world_that_died_long_ago, destroy),
        cmocka_unit_test_teardown(ranks_beyond_the_world_are_ignored, destroy),
        cmocka_unit_test_teardown(a_revocation_does_not_overtake_the_launchers_report_of_a_death, destroy),
        cmocka_unit_test_teardown(a_forwarded_revocation_is_gossiped_only_ahead_of_a_later_fact, destroy),
        cmocka_unit_test_teardown(a_forwarded_revocation_neither_overtakes_nor_holds_back_an_earlier_fact,
                                  destroy),
        cmocka_unit_test_teardown(a_forwarded_revocation_is_gossiped_to_another_world, destroy),
        cmocka_unit_test_teardown(a_revocation_is_learnt_once_whatever_failures_its_authors_knew_of, destroy),
        cmocka_unit_test_teardown(forwarded_revocations_do_not_hold_up_the_end_of_the_finalize_barrier,
                                  destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
