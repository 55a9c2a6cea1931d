/* mpiexec's policy, with no process or socket: two hosts with one rank each. */
#include "launcher/policy/policy.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { HOSTS = 2, WORLD = 1 };

static struct rig {
    struct job job;
    struct host_list hosts;
    struct launch_plan plan;
    int64_t now;
    int sent[HOSTS][AGENT_MESSAGE_TYPE_COUNT];
    struct agent_message last[HOSTS];
    int status;
    char line[200];
} rig;

static void on_send(UNUSED struct job *job, const struct host *host, struct agent_message message,
                    UNUSED const void *payload, UNUSED size_t bytes)
{
    rig.sent[host->index][message.type]++;
    rig.last[host->index] = message;
}

static void on_verdict(UNUSED struct job *job, int status, const char *line)
{
    rig.status = status;
    snprintf(rig.line, sizeof rig.line, "%s", line ? line : "");
}

static void give_zeros(UNUSED struct job *job, void *bytes, size_t count)
{
    memset(bytes, 0, count);
}

static void on_drop_host(UNUSED struct job *job, UNUSED const struct host *host)
{
}
static void on_print(UNUSED struct job *job, UNUSED const char *line)
{
}
static void on_log(UNUSED struct job *job, UNUSED const struct job_event *event)
{
}
static void ignore(UNUSED struct job *job)
{
}

static void from_agent(uint32_t host, struct agent_message message)
{
    policy_on_message(&rig.job, host, &message, NULL, 0, rig.now);
}

static void from_rank(uint32_t rank, struct link_message link)
{
    from_agent(rank, (struct agent_message){.type = AGENT_FROM_RANK, .rank = {WORLD, rank}, .link = link});
}

static void exits(uint32_t rank, enum termination_cause cause, int code)
{
    struct exit_report report = {.cause = cause, .code = code};
    struct agent_message message = {.type = AGENT_EXITED, .rank = {WORLD, rank}};
    policy_on_message(&rig.job, rank, &message, (const char *)&report, sizeof report, rig.now);
}

static void launch(void)
{
    static const struct job_driver driver = {.send = on_send,
                                             .drop_host = on_drop_host,
                                             .print = on_print,
                                             .log = on_log,
                                             .random_bytes = give_zeros,
                                             .launched = ignore,
                                             .verdict = on_verdict,
                                             .stop_waiting = ignore};
    rig = (struct rig){.status = -1};
    assert_null(host_list_add_names(&rig.hosts, "a,b"));
    launch_plan_add(&rig.plan)->count = HOSTS;
    struct job_setup setup = {.hosts = &rig.hosts,
                              .plan = &rig.plan,
                              .on_failure = ON_FAILURE_ABORT,
                              .failure_timeout = SECOND,
                              .launch_timeout = NEVER,
                              .time_limit = NEVER,
                              .grace = SECOND,
                              .driver = &driver};
    policy_create(&rig.job, &setup, rig.now);
    for (uint32_t host = 0; host < HOSTS; host++) {
        policy_on_agent_connected(&rig.job, host);
        from_agent(host, (struct agent_message){.type = AGENT_READY});
    }
}

static void expect_verdict(int status, const char *line)
{
    for (uint32_t host = 0; host < HOSTS; host++) {
        assert_int_equal(rig.sent[host][AGENT_FINISH], 1);
        from_agent(host, (struct agent_message){.type = AGENT_FINISHED});
    }
    assert_int_equal(rig.status, status);
    assert_string_equal(rig.line, line);
}

static int destroy(UNUSED void **state)
{
    policy_destroy(&rig.job);
    host_list_clear(&rig.hosts);
    launch_plan_clear(&rig.plan);
    return 0;
}

static void an_early_exit_is_a_failure_once_another_rank_initializes(UNUSED void **state)
{
    launch();
    exits(0, TERMINATION_EXIT, 0);
    assert_int_equal(rig.sent[1][AGENT_TERMINATE], 0);
    from_rank(1, (struct link_message){.type = LINK_HELLO});
    assert_int_equal(rig.sent[1][AGENT_TERMINATE], 1);
    exits(1, TERMINATION_IN_SCOPE, SIGKILL);
    expect_verdict(1, "rank 0 (host a) exited with status 0 before MPI_Init");
}

static void the_quit_of_the_lowest_rank_counts(UNUSED void **state)
{
    launch();
    from_rank(1, (struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_QUIT, .value = 4});
    from_rank(0, (struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_QUIT, .value = 3});
    exits(1, TERMINATION_EXIT, 4);
    exits(0, TERMINATION_EXIT, 3);
    expect_verdict(3, "rank 0 (host a) quit with status 3");
}

static void of_two_ranks_that_accuse_each_other_one_is_fenced(UNUSED void **state)
{
    launch();
    from_rank(0, (struct link_message){.type = LINK_ACCUSE, .subject = {WORLD, 1}});
    from_rank(1, (struct link_message){.type = LINK_ACCUSE, .subject = {WORLD, 0}});
    struct agent_message pings[HOSTS] = {rig.last[0], rig.last[1]};
    assert_int_equal(rig.sent[1][AGENT_FENCE], 0);
    for (uint32_t host = 0; host < HOSTS; host++) {
        pings[host].type = AGENT_PING_ACK;
        from_agent(host, pings[host]);
    }
    assert_int_equal(rig.sent[0][AGENT_FENCE], 0);
    assert_int_equal(rig.sent[1][AGENT_FENCE], 1);
}

static void a_pause_of_mpiexec_is_not_the_silence_of_a_host(UNUSED void **state)
{
    launch();
    policy_tick(&rig.job, 100 * SECOND);
    assert_int_equal(rig.job.hosts[0].state, HOST_READY);
    while (rig.job.hosts[0].state == HOST_READY)
        policy_tick(&rig.job, policy_deadline(&rig.job));
    assert_int_equal(rig.job.now, 103 * SECOND);
}

static void a_signal_kills_after_the_grace_and_is_the_verdict(UNUSED void **state)
{
    launch();
    policy_on_signal(&rig.job, SIGINT, 0);
    exits(0, TERMINATION_SIGNAL, SIGSEGV);
    policy_tick(&rig.job, SECOND - 1);
    assert_int_equal(rig.sent[1][AGENT_KILL], 0);
    policy_tick(&rig.job, SECOND);
    assert_int_equal(rig.sent[1][AGENT_KILL], 1);
    exits(1, TERMINATION_IN_SCOPE, SIGKILL);
    expect_verdict(128 + SIGINT, "the job was ended by signal 2 (Interrupt) to mpiexec");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(an_early_exit_is_a_failure_once_another_rank_initializes, destroy),
        cmocka_unit_test_teardown(the_quit_of_the_lowest_rank_counts, destroy),
        cmocka_unit_test_teardown(of_two_ranks_that_accuse_each_other_one_is_fenced, destroy),
        cmocka_unit_test_teardown(a_pause_of_mpiexec_is_not_the_silence_of_a_host, destroy),
        cmocka_unit_test_teardown(a_signal_kills_after_the_grace_and_is_the_verdict, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
