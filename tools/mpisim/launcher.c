#include "launcher.h"

#include "launcher/policy/policy.h"
#include "launcher/policy/rank_state.h"
#include "world.h"

#include <utlist.h>

struct message_in_flight {
    int64_t arrival;
    uint32_t host;
    bool is_to_agent;
    struct agent_message message;
    struct exit_report report;
    struct message_in_flight *prev, *next;
};

static struct simulated_launcher {
    struct job job;
    struct host_list hosts;
    struct launch_plan plan;
    struct message_in_flight *queue; /* in order of arrival */
    bool *is_agent_dead;             /* by host */
    bool *has_exit_report;           /* by rank */
    int verdict_count;
    int status;
} launcher;

static uint32_t host_of(uint32_t rank)
{
    return rank / world.conditions.host_size;
}

static uint32_t first_rank_of(uint32_t host)
{
    return host * world.conditions.host_size;
}

static void post(struct message_in_flight item)
{
    item.arrival = world_arrival_time();
    if (launcher.queue && launcher.queue->prev->arrival > item.arrival)
        item.arrival = launcher.queue->prev->arrival;
    struct message_in_flight *copy = memory_copy(&item, sizeof item);
    DL_APPEND(launcher.queue, copy);
}

static void send_from_rank(uint32_t rank, struct link_message link)
{
    post((struct message_in_flight){
        .host = host_of(rank), .message = {.type = AGENT_FROM_RANK, .rank = {WORLD_ID, rank}, .link = link}});
}

void launcher_accuse(uint32_t accuser, uint32_t accused)
{
    send_from_rank(accuser, (struct link_message){.type = LINK_ACCUSE, .subject = {WORLD_ID, accused}});
}

void launcher_note_exit(uint32_t rank)
{
    static const enum termination_cause causes[] = {[CRASHED] = TERMINATION_SIGNAL,
                                                    [EXPELLED] = TERMINATION_SILENCE,
                                                    [ENDED] = TERMINATION_IN_SCOPE,
                                                    [FINALIZED] = TERMINATION_EXIT};
    if (launcher.has_exit_report[rank])
        return;
    launcher.has_exit_report[rank] = true;
    enum condition condition = world.ranks[rank].condition;
    if (condition == FINALIZED)
        send_from_rank(rank, (struct link_message){.type = LINK_FINALIZED, .value = 1});
    post((struct message_in_flight){.host = host_of(rank),
                                    .message = {.type = AGENT_EXITED, .rank = {WORLD_ID, rank}},
                                    .report.cause = causes[condition]});
}

void launcher_kill_agent(uint32_t rank)
{
    launcher.is_agent_dead[host_of(rank)] = true;
}

static void report_termination(uint32_t host, const struct agent_message *message)
{
    uint32_t subject = (uint32_t)message->link.subject.rank;
    for (uint32_t rank = first_rank_of(host); rank < world.conditions.size && host_of(rank) == host; rank++)
        if (rank != subject && (message->rank.rank == EVERY_RANK || message->rank.rank == rank))
            world_report(rank, subject, message->link.cause);
}

static void act_as_agent(uint32_t host, const struct agent_message *message)
{
    struct message_in_flight answer = {.host = host, .message = *message};
    if (message->type == AGENT_PING || message->type == AGENT_FINISH) {
        answer.message.type = message->type == AGENT_PING ? AGENT_PING_ACK : AGENT_FINISHED;
        post(answer);
    } else if (message->type == AGENT_FENCE) {
        world_fence((uint32_t)message->rank.rank);
        launcher_note_exit((uint32_t)message->rank.rank);
    } else if (message->type == AGENT_TO_RANK && message->link.type == LINK_PEER_TERMINATED) {
        report_termination(host, message);
    }
}

static bool is_reachable(uint32_t host)
{
    uint32_t rank = first_rank_of(host);
    return !launcher.is_agent_dead[host] && !world_is_blocked(0, rank) && !world_is_blocked(rank, 0);
}

int64_t launcher_next_time(void)
{
    int64_t deadline = policy_deadline(&launcher.job);
    return launcher.queue && launcher.queue->arrival < deadline ? launcher.queue->arrival : deadline;
}

void launcher_run_until(int64_t time)
{
    while (launcher.queue && launcher.queue->arrival <= time) {
        struct message_in_flight *item = launcher.queue;
        DL_DELETE(launcher.queue, item);
        if (is_reachable(item->host) && item->is_to_agent)
            act_as_agent(item->host, &item->message);
        else if (is_reachable(item->host))
            policy_on_message(&launcher.job, item->host, &item->message, (const char *)&item->report,
                              item->message.type == AGENT_EXITED ? sizeof item->report : 0, time);
        free(item);
    }
    policy_tick(&launcher.job, time);
}

static void on_send(UNUSED struct job *job, const struct host *host, struct agent_message message,
                    UNUSED const void *payload, UNUSED size_t bytes)
{
    post((struct message_in_flight){.host = host->index, .is_to_agent = true, .message = message});
}

/* An agent that has lost mpiexec terminates its ranks. */
static void on_drop_host(UNUSED struct job *job, const struct host *host)
{
    bool is_network_timely =
        world.conditions.max_delay <= world.conditions.timeout / 20; /* as DETECT-1 asks */
    if (is_network_timely && is_reachable(host->index))
        violate("mpiexec gives up no host that answers", first_rank_of(host->index));
    launcher.is_agent_dead[host->index] = true;
    for (uint32_t rank = first_rank_of(host->index);
         rank < world.conditions.size && host_of(rank) == host->index; rank++)
        world_fence(rank);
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

/* The policy makes a world's id odd, so this gives WORLD_ID. */
static void give_zeros(UNUSED struct job *job, void *bytes, size_t count)
{
    memset(bytes, 0, count);
}

static void on_verdict(UNUSED struct job *job, int status, UNUSED const char *line)
{
    launcher.verdict_count++;
    launcher.status = status;
}

void launcher_check_verdict(bool has_survivor)
{
    if (launcher.verdict_count != 1)
        violate("mpiexec gives one verdict", 0);
    if (has_survivor && launcher.status != 0)
        violate("the verdict is that of the survivors", 0);
}

void launcher_create(void)
{
    static const struct job_driver driver = {.send = on_send,
                                             .drop_host = on_drop_host,
                                             .print = on_print,
                                             .log = on_log,
                                             .random_bytes = give_zeros,
                                             .launched = ignore,
                                             .verdict = on_verdict,
                                             .stop_waiting = ignore};
    uint32_t size = world.conditions.size;
    launcher =
        (struct simulated_launcher){.is_agent_dead = memory_zeroed(host_of(size - 1) + 1, sizeof(bool)),
                                    .has_exit_report = memory_zeroed(size, sizeof(bool))};
    for (uint32_t host = 0; first_rank_of(host) < size; host++) {
        char entry[32];
        snprintf(entry, sizeof entry, "simulated%u:%u", host, world.conditions.host_size);
        free(host_list_add_names(&launcher.hosts, entry));
    }
    launch_plan_add(&launcher.plan)->count = size;
    struct job_setup setup = {.hosts = &launcher.hosts,
                              .plan = &launcher.plan,
                              .on_failure = ON_FAILURE_CONTINUE,
                              .failure_timeout = world.conditions.timeout,
                              .launch_timeout = NEVER,
                              .time_limit = NEVER,
                              .failure_timeout_text = "the timeout",
                              .quit_grace_text = "off",
                              .driver = &driver};
    policy_create(&launcher.job, &setup, world.now);
    for (uint32_t host = 0; host < launcher.hosts.count; host++) {
        policy_on_agent_connected(&launcher.job, host);
        policy_on_message(&launcher.job, host, &(struct agent_message){.type = AGENT_READY}, NULL, 0,
                          world.now);
    }
    for (uint32_t rank = 0; rank < size; rank++) {
        struct agent_message hello = {
            .type = AGENT_FROM_RANK, .rank = {WORLD_ID, rank}, .link.type = LINK_HELLO};
        policy_on_message(&launcher.job, host_of(rank), &hello, NULL, 0, world.now);
    }
}

void launcher_destroy(void)
{
    struct message_in_flight *item, *next;
    DL_FOREACH_SAFE (launcher.queue, item, next)
        free(item);
    policy_destroy(&launcher.job);
    host_list_clear(&launcher.hosts);
    launch_plan_clear(&launcher.plan);
    free(launcher.is_agent_dead);
    free(launcher.has_exit_report);
}
