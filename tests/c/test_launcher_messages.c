/* Which messages between a rank, its agent and the front end are let in. */
#include "launcher/common/agent_protocol.h"
#include "launcher/common/launch_plan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static bool from_rank(struct link_message message, size_t bytes)
{
    return agent_message_is_valid(&(struct agent_message){.type = AGENT_FROM_RANK, .link = message}, NULL,
                                  bytes);
}

static void a_ranks_message_must_fit_its_type(UNUSED void **state)
{
    assert_true(from_rank((struct link_message){.type = LINK_PROCESS_ADDRESS}, LINK_PROCESS_ADDRESS_BYTES));
    assert_false(
        from_rank((struct link_message){.type = LINK_PROCESS_ADDRESS}, LINK_PROCESS_ADDRESS_BYTES - 1));
    assert_true(from_rank((struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_QUIT},
                          2 * sizeof(struct link_range)));
    assert_false(from_rank((struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_QUIT},
                           sizeof(struct link_range) + 1));
    assert_false(from_rank((struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_SILENCE}, 0));
    assert_false(
        from_rank((struct link_message){.type = LINK_CONNECTION, .value = LINK_WORLD_DISCONNECTING + 1}, 0));
    assert_false(from_rank((struct link_message){.type = LINK_ACCUSE, .subject = {1, EVERY_RANK}}, 0));
    assert_false(from_rank((struct link_message){.type = LINK_PEER_TERMINATED}, 0));
    assert_false(from_rank((struct link_message){.type = LINK_TYPE_COUNT}, 0));
}

static bool is_valid(enum agent_message_type type, const void *payload, size_t bytes)
{
    return agent_message_is_valid(&(struct agent_message){.type = type}, payload, bytes);
}

static void a_launch_is_refused_if_it_is_cut_short_or_miscounted(UNUSED void **state)
{
    static const char words[] = "program=a\0count=2\0wdir=/";
    for (uint32_t size = 1; size <= 3; size++) {
        struct byte_buffer order = {0};
        byte_buffer_append(&order, &(struct world_setup){.size = size}, sizeof(struct world_setup));
        byte_buffer_append(&order, (uint32_t[3]){0}, size * sizeof(uint32_t));
        byte_buffer_append(&order, words, sizeof words);
        for (size_t length = 0; length <= order.length; length++)
            assert_int_equal(is_valid(AGENT_WORLD, order.data, length), size == 2 && length == order.length);
        byte_buffer_clear(&order);
    }
}

static void a_setup_must_be_whole_and_name_one_of_the_hosts(UNUSED void **state)
{
    struct host_setup setup = {.index = 1, .host_count = 2};
    assert_true(is_valid(AGENT_SETUP, &setup, sizeof setup));
    assert_false(is_valid(AGENT_SETUP, &setup, sizeof setup - 1));
    assert_false(is_valid(AGENT_SETUP, &(struct host_setup){.index = 2, .host_count = 2}, sizeof setup));
    memset(setup.name, 'a', sizeof setup.name);
    assert_false(is_valid(AGENT_SETUP, &setup, sizeof setup));
}

static void an_exit_must_be_whole_and_of_a_known_cause(UNUSED void **state)
{
    struct exit_report report = {.cause = TERMINATION_SIGNAL};
    assert_true(is_valid(AGENT_EXITED, &report, sizeof report));
    assert_false(is_valid(AGENT_EXITED, &report, sizeof report - 1));
    assert_false(
        is_valid(AGENT_EXITED, &(struct exit_report){.cause = TERMINATION_CAUSE_COUNT}, sizeof report));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ranks_message_must_fit_its_type),
        cmocka_unit_test(a_launch_is_refused_if_it_is_cut_short_or_miscounted),
        cmocka_unit_test(a_setup_must_be_whole_and_name_one_of_the_hosts),
        cmocka_unit_test(an_exit_must_be_whole_and_of_a_known_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
