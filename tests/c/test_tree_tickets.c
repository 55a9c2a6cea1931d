/* What a parent in the tree of agents accepts. */
#include "base/compiler.h"
#include "launcher/relay/tree_ticket.h"
#include "launcher/tree/tree_node.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const uint8_t secret[crypto_generichash_KEYBYTES] = {1},
                     other_secret[crypto_generichash_KEYBYTES] = {2};

/* Rules: TREE-12 */
static void only_a_hello_that_is_unchanged_and_for_this_parent_gives_keys(UNUSED void **state)
{
    struct tree_ticket ticket = {.hello = {.host = 7, .parent_epoch = 2, .epoch = 3}}, later = ticket;
    later.hello.epoch++;
    tree_ticket_sign(&ticket, secret);
    tree_ticket_sign(&later, secret);
    struct message_stream_keys keys;
    assert_true(tree_ticket_check(&ticket.hello, secret, &keys));
    assert_memory_equal(keys.receiving, ticket.keys.sending, sizeof keys.receiving);
    assert_memory_equal(keys.sending, ticket.keys.receiving, sizeof keys.sending);
    assert_memory_not_equal(keys.sending, keys.receiving, sizeof keys.sending);
    assert_memory_not_equal(later.keys.sending, ticket.keys.sending, sizeof keys.sending);
    assert_false(tree_ticket_check(&ticket.hello, other_secret, &keys));
    for (size_t i = 0; i < sizeof ticket.hello; i++) {
        struct tree_hello changed = ticket.hello;
        ((uint8_t *)&changed)[i] ^= 1;
        assert_false(tree_ticket_check(&changed, secret, &keys));
    }
}

/* A link here is a flag that says whether it is open. */
static void *open_uplink(UNUSED struct tree_node *node, UNUSED uint32_t epoch)
{
    static bool uplink = true;
    return &uplink;
}

static void drop_frame(UNUSED struct tree_node *node, UNUSED void *link,
                       UNUSED const struct tree_frame *frame)
{
}

static void close_link(UNUSED struct tree_node *node, void *link)
{
    *(bool *)link = false;
}

/* Rules: TREE-12 */
static void a_ticket_is_good_once_and_only_for_the_parents_present_epoch(UNUSED void **state)
{
    enum { HOST = 7 };
    static const struct tree_node_driver driver = {
        .ask = open_uplink, .send = drop_frame, .close = close_link};
    struct tree_node node;
    bool first = true, repeated = true, outdated = true, newer = true;
    tree_node_create(&node, &driver, NEVER, 0);
    tree_node_on_child(&node, &first, HOST, 1, node.epoch, 0);
    assert_true(first);
    tree_node_on_link_failed(&node, &first, TREE_LINK_BROKEN, 0);
    tree_node_on_child(&node, &repeated, HOST, 1, node.epoch, 0);
    tree_node_on_child(&node, &outdated, HOST, 2, node.epoch - 1, 0);
    tree_node_on_child(&node, &newer, HOST, 2, node.epoch, 0);
    assert_true(!repeated && !outdated && newer);
    tree_node_destroy(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_hello_that_is_unchanged_and_for_this_parent_gives_keys),
        cmocka_unit_test(a_ticket_is_good_once_and_only_for_the_parents_present_epoch),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
