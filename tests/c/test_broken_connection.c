/* What one node of the control plane does when a data connection breaks and both ends live. */
#include "base/clock.h"
#include "ft/protocol/node.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { WORLD = 7 };
static const struct process_id self = {WORLD, 0}, peer = {WORLD, 1};

static int questions;

static void count_question(struct node *node, const struct datagram *datagram)
{
    (void)node;
    questions += datagram->kind == DATAGRAM_BROKEN && process_id_equal(datagram->to, peer);
}

static void ignore_terminated(struct node *node, uint64_t world, struct rank_range ranks,
                              enum termination_cause cause)
{
    (void)node, (void)world, (void)ranks, (void)cause;
}

static void run_until(struct node *node, int64_t time)
{
    while (node->deadline <= time)
        node_tick(node, node->deadline);
}

/* With no failure timeout there are no heartbeats, so nothing else would wake the node. */
static void the_peer_is_asked_until_it_is_known_to_have_ended(void **state)
{
    (void)state;
    static const struct node_driver driver = {.send = count_question, .terminated = ignore_terminated};
    struct node node;
    node_create(&node, &(struct node_setup){self, 2, NEVER, PARTITION_ANCHOR, &driver}, SECOND);
    run_until(&node, 100 * SECOND);
    assert_int_equal(questions, 0);

    node_report_broken(&node, peer, 100 * SECOND);
    run_until(&node, 101 * SECOND);
    assert_true(questions > 1);

    node_report(&node, peer, TERMINATION_VANISHED, false, 101 * SECOND);
    questions = 0;
    run_until(&node, 200 * SECOND);
    assert_int_equal(questions, 0);
    node_destroy(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_peer_is_asked_until_it_is_known_to_have_ended)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
