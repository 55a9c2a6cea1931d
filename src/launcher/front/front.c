/* The front end's life, and the handing of each message from an agent to the part that it concerns. */
#include "launcher/front/front.h"

#include "base/cleanup_journal.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "launcher/common/system.h"
#include "launcher/front/connections.h"
#include "launcher/front/console.h"
#include "launcher/front/events.h"
#include "launcher/front/faults.h"
#include "launcher/front/host_monitor.h"
#include "launcher/front/interrupts.h"
#include "launcher/front/options.h"
#include "launcher/front/policy.h"
#include "launcher/front/remote_launch.h"
#include "launcher/front/services.h"
#include "launcher/front/spawns.h"
#include "launcher/front/verdict.h"

#include <unistd.h>

static enum { STAGE_STARTING, STAGE_RUNNING, STAGE_FINISHING, STAGE_JUDGED } stage;
static struct options options;
static struct host *input_host;
static ev_timer timeout;
static int exit_status;

static void leave_loop(void)
{
    ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static void give_verdict(void)
{
    if (stage == STAGE_JUDGED)
        return;
    stage = STAGE_JUDGED;
    faults_report_unfired();
    exit_status = verdict_give();
    console_drain(leave_loop);
}

static void on_last_moment(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    leave_loop();
}

static void give_up(void)
{
    give_verdict();
    timer_arm(&timeout, on_last_moment, 0.2);
}

static bool are_all_hosts_past(enum host_state state)
{
    for (uint32_t i = 0; i < job.list.count; i++)
        if (job.hosts[i].state <= state)
            return false;
    return true;
}

static void finish(void)
{
    stage = STAGE_FINISHING;
    ev_timer_stop(EV_DEFAULT, &timeout);
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++)
        if (host->state == HOST_SUMMONED)
            remote_launch_drop(host);
    job_tell_hosts((struct wire_message){.type = WIRE_FINISH}, NULL, 0);
}

static void lose(struct host *host, const char *why);

static void launch(void)
{
    char *problem = NULL;
    stage = STAGE_RUNNING;
    ev_timer_stop(EV_DEFAULT, &timeout);
    job_launch(&options.plan, options.mapping, &problem);
    if (options.parent_pid)
        spawns_watch_outside_parent(options.parent_pid);
    if (!remote_launch_shares_input(input_host))
        console_feed(input_host);
    host_monitor_start(lose);
}

static void move_on(void)
{
    if (stage == STAGE_STARTING && are_all_hosts_past(HOST_CONNECTED))
        launch();
    if (stage == STAGE_RUNNING && !job.live && !job_is_dumping_core())
        finish();
    if (stage == STAGE_FINISHING && are_all_hosts_past(HOST_READY))
        give_verdict();
}

static void fail_launch(struct host *host, int status, const char *why)
{
    verdict_note(WEIGHT_FATAL, status, NULL, text_format("host %s %s", host->name, why));
    if (stage == STAGE_STARTING)
        finish();
}

static void lose(struct host *host, const char *why)
{
    if (host->state >= HOST_FINISHED)
        return;
    remote_launch_drop(host);
    if (stage == STAGE_STARTING)
        fail_launch(host, STATUS_SILENCE, why);
    else
        policy_on_lost_host(host, why);
    move_on();
}

static void on_launch_timeout(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++)
        if (host->state < HOST_READY)
            lose(host, "did not answer within --launch-timeout");
}

static void replace_text(char **field, const char *text, size_t bytes)
{
    free(*field);
    *field = text_format("%.*s", (int)bytes, text);
}

static void hear_connection(struct rank *rank, const struct link_message *message)
{
    const struct world *other = job_find_world(message->subject.world);
    if (!other)
        return;
    connections_set(rank, other->id, message->value);
    if (message->value == LINK_BOND_CONNECTED)
        fate_of_connection(rank, other);
    for (uint32_t i = 0; message->value == LINK_BOND_CONNECTED && i < other->size; i++)
        if (other->ranks[i].is_gone)
            services_tell_death(&other->ranks[i], rank->id);
}

static void hear_rank(struct rank *rank, const struct link_message *message, const char *payload,
                      size_t bytes)
{
    switch (message->type) {
    case LINK_HELLO:
        events_write(rank, "start", "{s:s, s:i}", "host", rank->host->name, "pid", rank->pid);
        policy_on_hello(rank);
        break;
    case LINK_CARD:
        if (!rank->world->is_ending)
            services_take_card(rank, payload);
        break;
    case LINK_FINALIZED:
    case LINK_INITIALIZED:
        rank->is_finalized = message->type == LINK_FINALIZED;
        rank->has_waited = message->value;
        break;
    case LINK_LEAVING:
        policy_on_leaving(rank, message, payload, bytes);
        break;
    case LINK_ENDED:
        if (bytes)
            fate_of_being_ended(rank, message);
        break;
    case LINK_NO_PARENT:
        spawns_hear_no_parent(rank->world);
        break;
    case LINK_EXPLAIN:
    case LINK_CALL:
        replace_text(message->type == LINK_CALL ? &rank->whereabouts : &rank->explanation, payload, bytes);
        break;
    case LINK_ACCUSE:
        host_monitor_hear_accusation(rank, message->subject);
        break;
    case LINK_SPAWN:
        spawns_start(rank, message->value, payload, bytes);
        break;
    case LINK_CONNECTION:
        hear_connection(rank, message);
        break;
    case LINK_ECHO:
        job_tell_rank(rank, *message, NULL, 0);
        break;
    case LINK_PUBLISH:
    case LINK_UNPUBLISH:
    case LINK_LOOKUP:
        services_name(rank, message, payload, bytes);
        break;
    case LINK_EVENT:
        events_relay(rank, payload, bytes);
        break;
    case LINK_FAULT:
        faults_hear(rank, message->value, payload, bytes);
        break;
    default:
        break;
    }
}

static void hear_exit(struct rank *rank, const char *payload, size_t bytes)
{
    struct exit_report report;
    if (!rank)
        return;
    memcpy(&report, payload, sizeof report);
    char *text = text_format("%.*s", (int)(bytes - sizeof report), payload + sizeof report);
    policy_on_exit(rank, report, text);
    free(text);
}

/* The line keeps a user from interrupting a job that seems to hang. */
static void hear_core_dump(struct host *host, struct rank *rank, int pid)
{
    host->core_dumps++;
    if (!rank)
        return;
    rank->pid = pid;
    console_say("%s is dumping core, which mpiexec waits for", job_describe(rank));
}

static void hear_host(struct wire *wire, const struct wire_message *message, const char *payload,
                      size_t bytes)
{
    struct host *host = container_of(wire, struct host, wire);
    struct rank *rank = job_find_rank(message->rank);
    char *text = NULL;
    /* An agent speaks only for its own ranks. */
    if (rank && rank->host != host && message->type != WIRE_FENCE_ENTERED)
        rank = NULL;
    switch (message->type) {
    case WIRE_FROM_RANK:
        if (rank && !rank->is_gone) {
            rank->pid = message->number ? message->number : rank->pid;
            hear_rank(rank, &message->link, payload, bytes);
        }
        return;
    case WIRE_OUTPUT:
        console_forward(host, rank, message->number == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO, payload,
                        bytes);
        return;
    case WIRE_EXITED:
        hear_exit(rank, payload, bytes);
        break;
    case WIRE_INPUT_TAKEN:
        console_feed(host);
        break;
    case WIRE_SPARED:
        if (rank)
            rank->is_condemned = false;
        break;
    case WIRE_CORE_DUMP_BEGAN:
        hear_core_dump(host, rank, message->number);
        break;
    case WIRE_CORE_DUMP_ENDED:
        if (host->core_dumps)
            host->core_dumps--;
        break;
    case WIRE_PROBED:
        host_monitor_hear_probed(host, message);
        break;
    case WIRE_FENCE_ENTERED:
        services_enter_fence(message->rank.world, payload, bytes);
        break;
    case WIRE_NOTE:
        console_say("%.*s", (int)bytes, payload);
        break;
    case WIRE_REFUSAL:
        fail_launch(host, message->number, text = text_format("cannot take part: %.*s", (int)bytes, payload));
        break;
    case WIRE_READY:
        host->state = HOST_READY;
        break;
    case WIRE_FINISHED:
        host->state = HOST_FINISHED;
        break;
    default:
        lose(host, "sent a message that is not an agent's");
    }
    free(text);
    move_on();
}

static void report_sweep(const char *resource, int error)
{
    if (error)
        fprintf(stderr, "mpiexec: cannot remove %s: %s\n", resource, strerror(error));
    else
        printf("removed %s\n", resource);
}

/* Places the ranks once for a trial, so that a bad list is refused before anything starts. */
static uint32_t find_input_host(void)
{
    uint32_t size = (uint32_t)plan_size(&options.plan), *placement = memory_zeroed(size, sizeof *placement);
    char *problem = hosts_place(&job.list, &options.plan, options.mapping, placement);
    if (problem)
        system_fail(STATUS_USAGE, "%s", problem);
    for (uint32_t i = 0; i < job.list.count; i++)
        job.list.entries[i].used = 0;
    uint32_t host = placement[0];
    free(placement);
    uint64_t slots = hosts_count_slots(&job.list);
    job.universe_size = options.universe_size;
    if (!job.universe_size)
        job.universe_size = slots < WORLD_SIZE_LIMIT ? (unsigned)slots : WORLD_SIZE_LIMIT;
    return host;
}

/* For a system_fail when some agents have been started. */
static void kill_descendants(void)
{
    descendants_kill(STUCK_SECONDS);
}

int front_run(int argc, char **argv, agent_entry *run_agent)
{
    job.epoch = clock_now();
    options_read(argc, argv, &options);
    if (options.sweeps)
        return journal_sweep(settings.journal_dir, report_sweep) ? EXIT_FAILURE : EXIT_SUCCESS;
    job.list = options.hosts;
    randombytes_buf(&job.id, sizeof job.id);
    uint32_t input_index = find_input_host();
    faults_prepare((uint32_t)plan_size(&options.plan));
    events_open(settings.events);
    descendants_adopt();
    atexit(kill_descendants);
    remote_launch_start(run_agent);
    input_host = &job.hosts[input_index];
    system_start_loop();
    interrupts_start(give_up);
    console_open(interrupts_hear_closed_output);
    remote_launch_connect(&(struct remote_launch_handlers){hear_host, lose}, input_host);
    if (settings.launch_timeout != NEVER)
        timer_arm(&timeout, on_launch_timeout, to_seconds(settings.launch_timeout));
    ev_run(EV_DEFAULT, 0);
    remote_launch_await_launchers();
    descendants_kill(STUCK_SECONDS);
    /* For an agent that was killed before it could. */
    journal_sweep(settings.journal_dir, NULL);
    return exit_status || !console_has_lost_output() ? exit_status : EXIT_FAILURE;
}
