/* The policy of --on-failure restart, with no process or socket: hosts a and b with two ranks each, and a
 * spare. */
#include "launcher/policy/policy.h"
#include "launcher/policy/restart.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { A, B, SPARE, HOSTS };
enum { RANKS = 4 };

static struct rig {
    struct job job;
    struct host_list hosts;
    struct launch_plan plan;
    uint8_t last_random;
    int sent[HOSTS][AGENT_MESSAGE_TYPE_COUNT];
    int attempts;
    int status;
    char printed[2000];
} rig;

static void on_send(UNUSED struct job *job, const struct host *host, struct agent_message message,
                    UNUSED const void *payload, UNUSED size_t bytes)
{
    rig.sent[host->index][message.type]++;
}

static void on_print(UNUSED struct job *job, const char *line)
{
    size_t length = strlen(rig.printed);
    snprintf(rig.printed + length, sizeof rig.printed - length, "%s\n", line);
}

static void on_launched(UNUSED struct job *job)
{
    rig.attempts++;
}

static void on_verdict(UNUSED struct job *job, int status, UNUSED const char *line)
{
    rig.status = status;
}

static void give_new_bytes(UNUSED struct job *job, void *bytes, size_t count)
{
    memset(bytes, ++rig.last_random, count);
}

static void on_drop_host(UNUSED struct job *job, UNUSED const struct host *host)
{
}
static void on_log(UNUSED struct job *job, UNUSED const struct job_event *event)
{
}
static void ignore(UNUSED struct job *job)
{
}

static const struct rank *rank_at(uint32_t rank)
{
    return &rig.job.worlds->ranks[rank];
}

static void from_agent(uint32_t host, enum agent_message_type type)
{
    policy_on_message(&rig.job, host, &(struct agent_message){.type = type}, NULL, 0, rig.job.now);
}

static void from_all_agents(enum agent_message_type type)
{
    for (uint32_t host = 0; host < HOSTS; host++)
        if (rig.job.hosts[host].state != HOST_LOST)
            from_agent(host, type);
}

static void leaves(uint32_t rank, enum termination_cause cause)
{
    struct agent_message message = {.type = AGENT_FROM_RANK,
                                    .rank = rank_at(rank)->id,
                                    .link = {.type = LINK_LEAVING, .cause = cause, .value = 3}};
    policy_on_message(&rig.job, rank_at(rank)->host->index, &message, NULL, 0, rig.job.now);
}

static void report_exit(uint32_t host, struct process_id id, enum termination_cause cause)
{
    struct exit_report report = {.cause = cause, .code = SIGKILL};
    struct agent_message message = {.type = AGENT_EXITED, .rank = id};
    policy_on_message(&rig.job, host, &message, (const char *)&report, sizeof report, rig.job.now);
}

static void crash(uint32_t rank)
{
    report_exit(rank_at(rank)->host->index, rank_at(rank)->id, TERMINATION_SIGNAL);
}

static void lose(uint32_t host)
{
    policy_on_host_lost(&rig.job, host, "lost its agent", rig.job.now);
}

static void terminate_survivors(void)
{
    for (uint32_t rank = 0; rank < RANKS; rank++)
        if (rank_at(rank)->state != RANK_GONE)
            report_exit(rank_at(rank)->host->index, rank_at(rank)->id, TERMINATION_IN_SCOPE);
}

static void finish_attempt(void)
{
    terminate_survivors();
    from_all_agents(AGENT_ATTEMPT_CLEARED);
}

static void expect_placement(const char *hosts)
{
    for (uint32_t rank = 0; rank < RANKS; rank++)
        assert_int_equal(rank_at(rank)->host->entry->name[0], hosts[rank]);
}

static void expect_end(int attempts, int status)
{
    assert_int_equal(rig.job.stage, JOB_FINISHING);
    from_all_agents(AGENT_FINISHED);
    assert_int_equal(rig.attempts, attempts);
    assert_int_equal(rig.status, status);
}

static int launch(UNUSED void **state)
{
    static const struct job_driver driver = {.send = on_send,
                                             .drop_host = on_drop_host,
                                             .print = on_print,
                                             .log = on_log,
                                             .random_bytes = give_new_bytes,
                                             .launched = on_launched,
                                             .restarting = ignore,
                                             .verdict = on_verdict,
                                             .stop_waiting = ignore};
    rig = (struct rig){.status = -1};
    assert_null(host_list_add_names(&rig.hosts, "a:2,b:2,s:2"));
    rig.hosts.entries[SPARE].spare_slots = 2;
    rig.hosts.entries[SPARE].slots = 0;
    rig.hosts.entries[B].is_remote = true;
    launch_plan_add(&rig.plan)->count = RANKS;
    struct job_setup setup = {.hosts = &rig.hosts,
                              .plan = &rig.plan,
                              .on_failure = ON_FAILURE_RESTART,
                              .max_restarts = 2,
                              .failure_timeout = SECOND,
                              .launch_timeout = NEVER,
                              .time_limit = 100 * SECOND,
                              .grace = SECOND,
                              .driver = &driver};
    policy_create(&rig.job, &setup, 0);
    for (uint32_t host = 0; host < HOSTS; host++)
        policy_on_agent_connected(&rig.job, host);
    from_all_agents(AGENT_READY);
    return 0;
}

static int destroy(UNUSED void **state)
{
    policy_destroy(&rig.job);
    host_list_clear(&rig.hosts);
    launch_plan_clear(&rig.plan);
    return 0;
}

/* Rules: RESTART-7 */
static void the_next_attempt_waits_for_every_rank_and_every_agent(UNUSED void **state)
{
    struct process_id old = rank_at(0)->id;
    crash(1);
    assert_int_equal(rig.sent[A][AGENT_CLEAR_ATTEMPT], 0);
    terminate_survivors();
    from_agent(A, AGENT_ATTEMPT_CLEARED);
    from_agent(SPARE, AGENT_ATTEMPT_CLEARED);
    assert_int_equal(rig.attempts, 1);
    from_agent(B, AGENT_ATTEMPT_CLEARED);
    assert_int_equal(rig.attempts, 2);
    assert_true(rank_at(0)->id.world != old.world);
    expect_placement("aabb");
    assert_int_equal(rig.sent[SPARE][AGENT_LAUNCH], 0);

    report_exit(A, old, TERMINATION_SIGNAL);
    assert_int_equal(rig.job.live_count, RANKS);
}

/* Rules: RESTART-6 */
static void a_new_checkpoint_renews_the_allowed_restarts(UNUSED void **state)
{
    for (int failure = 0; failure < 4; failure++) {
        if (failure == 2)
            restart_on_new_checkpoint(&rig.job);
        crash(0);
        finish_attempt();
    }
    crash(0);
    terminate_survivors();
    expect_end(5, 128 + SIGKILL);
}

/* Rules: RESTART-10, RESTART-12 */
static void failures_during_a_restart_are_part_of_it(UNUSED void **state)
{
    crash(0);
    crash(1);
    terminate_survivors();
    from_agent(A, AGENT_ATTEMPT_CLEARED);
    from_agent(SPARE, AGENT_ATTEMPT_CLEARED);
    lose(B);
    assert_string_equal(rig.printed,
                        "restart 1: rank 0 (host a) died of signal 9 (Killed); host s takes over from b\n");
    expect_placement("aass");
}

/* Rules: RESTART-11 */
static void a_spare_that_is_lost_is_passed_over(UNUSED void **state)
{
    lose(SPARE);
    assert_string_equal(rig.printed, "the spare host s lost its agent\n");
    assert_int_equal(rig.sent[A][AGENT_TERMINATE], 0);
    lose(A);
    finish_attempt();
    expect_placement("bbbb");
    assert_int_equal(rig.hosts.entries[B].used, RANKS);
}

/* Rules: RESTART-11 */
static void two_lost_hosts_share_the_one_spare(UNUSED void **state)
{
    lose(A);
    lose(B);
    finish_attempt();
    expect_placement("ssss");
    assert_non_null(strstr(rig.printed, "warning: there is no spare for host b"));
}

static void tick_while_b_is_silent(void)
{
    policy_tick(&rig.job, policy_deadline(&rig.job));
    from_agent(A, AGENT_PING_ACK);
    from_agent(SPARE, AGENT_PING_ACK);
}

/* Rules: RESTART-8 */
static void the_lease_of_a_silent_host_is_waited_out(UNUSED void **state)
{
    while (rig.job.hosts[B].state != HOST_LOST)
        tick_while_b_is_silent();
    int64_t given_up = rig.job.now;
    finish_attempt();
    while (rig.attempts == 1)
        tick_while_b_is_silent();
    assert_int_equal(rig.job.now - given_up, 3500 * MILLISECOND);
}

/* Rules: RESTART-5 */
static void an_abort_after_the_failure_changes_nothing(UNUSED void **state)
{
    crash(0);
    leaves(2, TERMINATION_ABORT);
    finish_attempt();
    assert_int_equal(rig.attempts, 2);
}

/* Rules: RESTART-4 */
static void a_failure_after_an_abort_changes_nothing(UNUSED void **state)
{
    leaves(2, TERMINATION_ABORT);
    lose(A);
    terminate_survivors();
    expect_end(1, 3);
}

/* Rules: RESTART-5 */
static void a_quit_calls_off_the_restart(UNUSED void **state)
{
    crash(0);
    leaves(2, TERMINATION_QUIT);
    terminate_survivors();
    expect_end(1, 128 + SIGKILL);
}

/* Rules: RESTART-5 */
static void a_signal_between_attempts_ends_the_job(UNUSED void **state)
{
    crash(0);
    terminate_survivors();
    policy_on_signal(&rig.job, SIGINT, 0);
    from_all_agents(AGENT_ATTEMPT_CLEARED);
    expect_end(1, 128 + SIGINT);
    assert_non_null(strstr(rig.printed, "rank 0 (host a) died of signal 9"));
}

/* Rules: RESTART-5 */
static void the_time_limit_between_attempts_ends_the_job(UNUSED void **state)
{
    crash(0);
    terminate_survivors();
    policy_tick(&rig.job, 100 * SECOND);
    from_all_agents(AGENT_ATTEMPT_CLEARED);
    expect_end(1, STATUS_TIMEOUT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, launch, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_next_attempt_waits_for_every_rank_and_every_agent),
        TEST(a_new_checkpoint_renews_the_allowed_restarts),
        TEST(failures_during_a_restart_are_part_of_it),
        TEST(a_spare_that_is_lost_is_passed_over),
        TEST(two_lost_hosts_share_the_one_spare),
        TEST(the_lease_of_a_silent_host_is_waited_out),
        TEST(an_abort_after_the_failure_changes_nothing),
        TEST(a_failure_after_an_abort_changes_nothing),
        TEST(a_quit_calls_off_the_restart),
        TEST(a_signal_between_attempts_ends_the_job),
        TEST(the_time_limit_between_attempts_ends_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
