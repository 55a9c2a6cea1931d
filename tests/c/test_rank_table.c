/* The collection of the ranks' reports, and their table, for 1,000 ranks on two hosts, with no process. */
#include "launcher/common/text.h"
#include "launcher/policy/policy.h"
#include "launcher/policy/rank_ranges.h"
#include "launcher/policy/rank_reports.h"
#include "launcher/policy/rank_table.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { HOSTS = 2, RANKS = 1000, WORLD = 1 };

#define RANK "rank " REPORT_RANK_MARK "%u"

static struct rig {
    struct job job;
    struct host_list hosts;
    struct launch_plan plan;
    int inspection_number; /* of the last AGENT_INSPECT */
    int table_count;
    struct string_list table;
} rig;

static void on_send(UNUSED struct job *job, UNUSED const struct host *host, struct agent_message message,
                    const void *payload, size_t bytes)
{
    if (message.type != AGENT_INSPECT)
        return;
    assert_true(agent_message_is_valid(&message, payload, bytes));
    rig.inspection_number = message.number;
}

static void give_zeros(UNUSED struct job *job, void *bytes, size_t count)
{
    memset(bytes, 0, count);
}

static void on_log(UNUSED struct job *job, UNUSED const struct job_event *event)
{
}

static void on_launched(UNUSED struct job *job)
{
}

static void keep_table(struct job *job)
{
    rig.table_count++;
    string_list_clear(&rig.table);
    rank_table_format(job, (struct rank_table_options){.shows_stacks = true}, &rig.table);
}

static void from_agent(uint32_t host, struct agent_message message)
{
    policy_on_message(&rig.job, host, &message, NULL, 0, rig.job.now);
}

static void about_rank(uint32_t rank, struct agent_message message, const void *payload, size_t bytes)
{
    message.rank = (struct process_id){WORLD, rank};
    policy_on_message(&rig.job, rank / (RANKS / HOSTS), &message, payload, bytes, rig.job.now);
}

static void from_rank(uint32_t rank, enum link_type type, const void *payload, size_t bytes)
{
    about_rank(rank, (struct agent_message){.type = AGENT_FROM_RANK, .link.type = type}, payload, bytes);
}

/* Takes over the text. */
static void report(uint32_t rank, char *text)
{
    from_rank(rank, LINK_WAIT_REPORT, text, strlen(text));
    free(text);
}

static int launch(UNUSED void **state)
{
    static const struct job_driver driver = {
        .send = on_send, .log = on_log, .random_bytes = give_zeros, .launched = on_launched};
    rig = (struct rig){0};
    assert_null(host_list_add_names(&rig.hosts, "a:500,b:500"));
    launch_plan_add(&rig.plan)->count = RANKS;
    struct job_setup setup = {.hosts = &rig.hosts,
                              .plan = &rig.plan,
                              .failure_timeout = NEVER,
                              .launch_timeout = NEVER,
                              .time_limit = NEVER,
                              .driver = &driver};
    policy_create(&rig.job, &setup, 0);
    for (uint32_t host = 0; host < HOSTS; host++) {
        policy_on_agent_connected(&rig.job, host);
        from_agent(host, (struct agent_message){.type = AGENT_READY});
    }
    struct link_process_address address = {0};
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        from_rank(rank, LINK_HELLO, NULL, 0);
        from_rank(rank, LINK_PROCESS_ADDRESS, &address, sizeof address);
    }
    return 0;
}

static int destroy(UNUSED void **state)
{
    policy_destroy(&rig.job);
    host_list_clear(&rig.hosts);
    launch_plan_clear(&rig.plan);
    string_list_clear(&rig.table);
    return 0;
}

static void run_timers_until_table(int count)
{
    while (rig.table_count < count) {
        assert_true(policy_deadline(&rig.job) < 60 * SECOND);
        policy_tick(&rig.job, policy_deadline(&rig.job));
    }
}

static void expect_table(const char *const *lines)
{
    size_t count = 0;
    for (; lines[count]; count++) {
        assert_true(count < rig.table.count);
        assert_string_equal(rig.table.items[count], lines[count]);
    }
    assert_int_equal(rig.table.count, count);
}
#define EXPECT_TABLE(...) expect_table((const char *[]){__VA_ARGS__, NULL})

static void a_ring_is_one_entry_with_its_last_rank(UNUSED void **state)
{
    rank_reports_collect(&rig.job, REPORT_CALLS, keep_table);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        report(rank, text_format("Cis in MPI_Waitall\nP" RANK ", " RANK "\n", (rank + 1) % RANKS,
                                 (rank + RANKS - 1) % RANKS));
    EXPECT_TABLE("each rank r of 0-999 (modulo 1000) is in MPI_Waitall, waiting for rank r+1, rank r-1");
}

static void workers_share_an_entry_and_an_odd_one_keeps_its_own(UNUSED void **state)
{
    rank_reports_collect(&rig.job, REPORT_CALLS, keep_table);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        report(rank, text_format("Cis in MPI_Recv\nP" RANK "\n", rank == 0 ? 700 : 0));
    EXPECT_TABLE("rank 0 (host a) is in MPI_Recv, waiting for rank 700",
                 "each of ranks 1-999 is in MPI_Recv, waiting for rank 0");
}

static void ranks_that_all_differ_at_one_call_are_summed_up(UNUSED void **state)
{
    rank_reports_collect(&rig.job, REPORT_CALLS, keep_table);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        report(rank, text_format("Cis in MPI_Recv\nP" RANK "\nNneeds tag %u\n%s", RANKS - 1 - rank, rank,
                                 rank == 5 ? "Uhas an unmatched message\n" : ""));
    EXPECT_TABLE("each of ranks 0-4,6-999 is in MPI_Recv, waiting for other ranks",
                 "    for example, rank 0:", "    needs tag 0",
                 "rank 5 (host a) is in MPI_Recv, waiting for rank 994", "    needs tag 5",
                 "    has an unmatched message");
}

static void a_table_of_unlike_ranks_is_cut(UNUSED void **state)
{
    rank_reports_collect(&rig.job, REPORT_CALLS, keep_table);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        report(rank, text_format("Cis in call %u\n", rank));
    assert_int_equal(rig.table.count, 65);
    assert_string_equal(rig.table.items[64], "and 936 more ranks");
}

static void silent_ranks_and_agents_only_delay_the_table(UNUSED void **state)
{
    policy_on_where_request(&rig.job, keep_table, 0);
    for (uint32_t rank = 0; rank < RANKS / HOSTS; rank++)
        report(rank, text_format("Cis computing\n?\n"));
    while (!rig.inspection_number)
        policy_tick(&rig.job, policy_deadline(&rig.job));
    struct agent_message answer = {.type = AGENT_INSPECTED, .number = rig.inspection_number};
    about_rank(3, answer, "T#0 solve\n", strlen("T#0 solve\n"));
    answer.number--;
    about_rank(4, answer, "T#0 stale\n", strlen("T#0 stale\n"));
    from_agent(0, (struct agent_message){.type = AGENT_INSPECTION_OVER, .number = rig.inspection_number});
    run_timers_until_table(1);
    EXPECT_TABLE("each of ranks 0-499 is computing", "each of ranks 500-999 does not answer",
                 "stack of rank 3:", "    #0 solve");
}

static void a_request_during_a_collection_gets_new_reports(UNUSED void **state)
{
    rank_reports_collect(&rig.job, REPORT_CALLS, keep_table);
    rank_reports_collect(&rig.job, REPORT_CALLS, keep_table);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        report(rank, text_format("Cis in MPI_Barrier\n"));
    assert_int_equal(rig.table_count, 1);
    run_timers_until_table(2);
    EXPECT_TABLE("each of ranks 0-999 does not answer");
}

static void expect_ranges(const uint32_t *ranks, size_t count, const char *expected)
{
    char *text = rank_ranges_format(ranks, count);
    assert_string_equal(text, expected);
    free(text);
}

static void ranges_are_short(UNUSED void **state)
{
    uint32_t mixed[] = {0, 1, 2, 7, 10, 12, 14, 16, 18, 40, 41}, squares[20];
    expect_ranges(mixed, array_length(mixed), "0-2,7,10,12,...,18,40-41");
    for (uint32_t i = 0; i < array_length(squares); i++)
        squares[i] = (i + 1) * (i + 1);
    expect_ranges(squares, array_length(squares), "1,4,9,16,25,36,49,64,81,100,121,144 and 8 more");
}

#define WITH_JOB(test) cmocka_unit_test_setup_teardown(test, launch, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_JOB(a_ring_is_one_entry_with_its_last_rank),
        WITH_JOB(workers_share_an_entry_and_an_odd_one_keeps_its_own),
        WITH_JOB(ranks_that_all_differ_at_one_call_are_summed_up),
        WITH_JOB(a_table_of_unlike_ranks_is_cut),
        WITH_JOB(silent_ranks_and_agents_only_delay_the_table),
        WITH_JOB(a_request_during_a_collection_gets_new_reports),
        cmocka_unit_test(ranges_are_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
