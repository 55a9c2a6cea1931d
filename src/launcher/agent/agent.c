/* The agent's main loop, and its handling of the front end's messages. */
#include "launcher/agent/agent.h"

#include "base/cleanup_journal.h"
#include "base/clock.h"
#include "base/host_identity.h"
#include "base/listen_address.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "base/thread.h"
#include "launcher/agent/attempt.h"
#include "launcher/agent/core_dumps.h"
#include "launcher/agent/cpu_binding.h"
#include "launcher/agent/debugger_detection.h"
#include "launcher/agent/embedded_pmix.h"
#include "launcher/agent/ifhn_address.h"
#include "launcher/agent/inspection.h"
#include "launcher/agent/link_server.h"
#include "launcher/agent/output_flow.h"
#include "launcher/agent/rank_addresses.h"
#include "launcher/agent/rank_input.h"
#include "launcher/agent/rank_monitor.h"
#include "launcher/agent/rank_signals.h"
#include "launcher/agent/rank_start.h"
#include "launcher/agent/rank_stdio.h"
#include "launcher/agent/scheduled_ranks.h"
#include "launcher/agent/starvation_detection.h"
#include "launcher/agent/stop_detection.h"
#include "launcher/agent/watchdog.h"
#include "launcher/common/agent_command.h"
#include "launcher/common/descendants.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/signal_watch.h"
#include "launcher/common/text.h"
#include "launcher/relay/relay.h"

#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

/* Keeps TCP_USER_TIMEOUT within an int. */
#define MAX_TCP_FAILURE_TIMEOUT (3600 * SECOND)

static struct string_list environment; /* for the ranks */
static struct byte_buffer next_world;  /* the payload of the last AGENT_WORLD */

static void send_line(struct agent_message message, char *line)
{
    agent_send(message, line, strlen(line));
    free(line);
}

static void report_finished(void)
{
    agent_send((struct agent_message){.type = AGENT_FINISHED}, NULL, 0);
    agent.has_finished = true;
    /* The hosts below may not have finished yet. */
    if (agent.is_in_tree && !agent.has_lost_front_end)
        return;
    message_stream_flush(&agent.front_end, -1);
    _exit(EXIT_SUCCESS);
}

static void finish(void)
{
    descendants_spare_none();
    attempt_clear();
    output_flow_drain(report_finished);
}

static void abandon_job(void)
{
    agent.on_last_child_gone = finish;
    core_dumps_kill_all();
    /* No credit will come any more, and a rank that blocks in a write could not terminate. */
    output_flow_add_credit(INT32_MAX / 2);
    struct link_message order = {
        .type = LINK_TERMINATE, .cause = TERMINATION_LAUNCHER_SIGNAL, .value = EXIT_FAILURE};
    struct local_rank *child;
    DL_FOREACH (agent.children, child)
        rank_monitor_terminate(child, order, true);
    if (!agent.children)
        finish();
}

static void on_front_end_lost(void)
{
    if (agent.has_finished)
        _exit(EXIT_SUCCESS);
    agent.has_lost_front_end = true;
    /* mpiexec may be alive, and about to start these ranks elsewhere. */
    if (settings.on_failure == ON_FAILURE_RESTART)
        watchdog_stop_host();
    abandon_job();
}

static void on_broken(UNUSED struct message_stream *stream)
{
    on_front_end_lost();
}

/* The kernel answers for a front end that is only stopped, so only a lost host ends the connection. */
static void watch_connection(int socket)
{
    if (settings.failure_timeout == NEVER)
        return;
    int64_t timeout = settings.failure_timeout < MAX_TCP_FAILURE_TIMEOUT ? settings.failure_timeout
                                                                         : MAX_TCP_FAILURE_TIMEOUT;
    int milliseconds = (int)(agent_lease(timeout) / MILLISECOND);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
}

/* Returns NULL, or why the user's settings do not fit this host. */
static char *apply_settings(void)
{
    char reason[SETTINGS_PROBLEM_BYTES];
    union socket_address own;
    if (!settings_load(reason))
        return text_format("%s", reason);
    if (agent.is_in_tree)
        memcpy(agent.setup.address, relay_own_address(), sizeof agent.setup.address);
    if (agent.front_end.is_encrypted &&
        getsockname(agent.front_end.reader.fd, &own.any, &(socklen_t){sizeof own}) == 0) {
        socket_address_format(&own, agent.setup.address);
        watch_connection(agent.front_end.reader.fd);
    }
    if (agent.setup.ifhn[0])
        return ifhn_address_choose();
    int error = settings.interface[0] ? listen_address_choose(settings.interface, agent.setup.address) : 0;
    if (error == ENODEV)
        return text_format("no interface matches '%s'", settings.interface);
    if (error)
        return text_format("cannot list the network interfaces: %s",
                           limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    return NULL;
}

/* Returns NULL, or what the system has denied. */
static char *start_watchdog(void)
{
    struct watchdog_lease lease = {.connection = agent.front_end.reader.fd};
    if (agent.is_in_tree)
        lease = (struct watchdog_lease){.connection = -1, .last_contact = relay_last_contact()};
    int error = watchdog_start(lease, rank_signals_on_signal_to_watchdog);
    return error ? text_format("cannot start a watchdog: %s", limit_explain(error, LIMIT_TASK, 0).text)
                 : NULL;
}

/* The same. */
static char *open_servers(void)
{
    debugger_detection_start();
    agent.host = host_identity(agent.setup.is_virtual ? agent.setup.name : "");
    scheduled_ranks_start(rank_stdio_read_all);
    int error = link_server_listen(rank_monitor_on_message, rank_start_fail_newest_unlinked,
                                   rank_start_fail_for_version);
    if (error)
        return text_format("cannot listen for ranks: %s", limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    rank_signals_start_sentinel();
    /* The PMIx server's thread would take no turns. */
    char *failure = settings.deterministic ? NULL : embedded_pmix_start();
    if (failure)
        return failure;
    journal_sweep(settings.journal_dir, NULL);
    attempt_begin(0);
    return NULL;
}

static void set_up(const char *payload, size_t bytes)
{
    memcpy(&agent.setup, payload, sizeof agent.setup);
    agent.epoch = clock_now() - agent.setup.age;
    umask(agent.setup.umask);
    rank_stdio_start();
    for (const char *word = payload + sizeof agent.setup; word < payload + bytes; word += strlen(word) + 1)
        putenv(text_format("%s", word));
    for (char **variable = environ; *variable; variable++)
        if (!text_after(*variable, "PMIX_") && !text_after(*variable, LINK_PARENT_VARIABLE "=") &&
            !text_after(*variable, LINK_REPLACEMENT_VARIABLE "="))
            string_list_add(&environment, *variable);
    string_list_add(&environment, "PMIX_MCA_gds=hash");
    char *refusal = apply_settings();
    struct host_capacity capacity = {0};
    if (!refusal)
        refusal = cpu_binding_open(&capacity);
    int status = refusal ? STATUS_USAGE : EXIT_FAILURE;
    if (!refusal && settings.on_failure == ON_FAILURE_RESTART)
        refusal = start_watchdog();
    if (!refusal)
        refusal = open_servers();
    if (refusal)
        send_line((struct agent_message){.type = AGENT_SETUP_FAILED, .number = status}, refusal);
    else
        agent_send((struct agent_message){.type = AGENT_READY}, &capacity, sizeof capacity);
}

static void launch(uint64_t world, const char *payload)
{
    struct machine_share share;
    memcpy(&share, payload, sizeof share);
    assert(next_world.length > 0);
    rank_start_world(world, share, next_world.data, next_world.length, &environment);
    byte_buffer_clear(&next_world);
}

static bool is_in_ranges(struct process_id id, const char *ranges, size_t bytes)
{
    for (struct link_range range; bytes >= sizeof range; bytes -= sizeof range) {
        memcpy(&range, ranges + bytes - sizeof range, sizeof range);
        if (range.world == id.world && id.rank - range.first < range.count)
            return true;
    }
    return false;
}

static void handle_for_child(struct local_rank *child, const struct agent_message *order, const char *payload,
                             size_t bytes)
{
    switch (order->type) {
    case AGENT_TO_RANK:
        if (child->state >= LOCAL_RANK_INITIALIZED || order->link.type == LINK_VOTE)
            link_server_send(child, order->link, payload, bytes);
        break;
    case AGENT_TERMINATE:
        if (bytes == 0 || is_in_ranges(child->id, payload, bytes))
            rank_monitor_terminate(child, order->link, bytes == 0);
        break;
    case AGENT_KILL:
        rank_monitor_kill(child, TERMINATION_IN_SCOPE);
        break;
    case AGENT_KILL_FINALIZED:
        if (child->state == LOCAL_RANK_FINALIZED && !child->is_leaving && !child->is_ordered_to_terminate)
            rank_monitor_kill(child, TERMINATION_IN_SCOPE);
        break;
    case AGENT_SIGNAL:
        rank_monitor_signal(child, order->number);
        break;
    case AGENT_FENCE:
        if (debugger_explains_silence(child) || starvation_explains_silence(child) || child->is_leaving)
            agent_send((struct agent_message){.type = AGENT_FENCE_REFUSED, .rank = child->id}, NULL, 0);
        else
            rank_monitor_kill(child, TERMINATION_SILENCE);
        break;
    default:
        break;
    }
}

static bool is_addressed(const struct local_rank *child, struct process_id recipient)
{
    return (recipient.world == EVERY_WORLD || recipient.world == child->id.world) &&
           (recipient.rank == EVERY_RANK || recipient.rank == child->id.rank);
}

static void handle_message(const struct agent_message *order, const char *payload, size_t bytes)
{
    if (agent.has_finished)
        return;
    struct agent_message echo = *order;
    struct local_rank *child;
    switch (order->type) {
    case AGENT_BINDING:
        cpu_binding_configure(payload, bytes);
        break;
    case AGENT_SETUP:
        set_up(payload, bytes);
        break;
    case AGENT_WORLD:
        byte_buffer_clear(&next_world);
        byte_buffer_append(&next_world, payload, bytes);
        break;
    case AGENT_LAUNCH:
        launch(order->rank.world, payload);
        break;
    case AGENT_ADDRESSES:
        rank_addresses_deliver(order->rank.world, payload, bytes);
        break;
    case AGENT_PING:
        stop_detection_check();
        echo.type = AGENT_PING_ACK;
        agent_send(echo, NULL, 0);
        break;
    case AGENT_INPUT:
        rank_input_write(payload, bytes);
        break;
    case AGENT_RESIZE:
        rank_stdio_resize(payload, bytes);
        break;
    case AGENT_OUTPUT_CREDIT:
        output_flow_add_credit(order->number);
        break;
    case AGENT_PMIX_FENCE_DONE:
        embedded_pmix_finish_fence(order->rank.world, order->number, payload, bytes);
        break;
    case AGENT_INSPECT:
        inspection_start(order->number, payload, bytes);
        break;
    case AGENT_FORWARD_SIGNAL:
        rank_signals_forward(order->number);
        break;
    case AGENT_WARN:
        rank_signals_warn(order->number);
        break;
    case AGENT_KILL_CORE_DUMPS:
        core_dumps_kill_all();
        break;
    case AGENT_CRASH:
        raise(SIGKILL);
        break;
    case AGENT_CLEAR_ATTEMPT:
        attempt_clear();
        attempt_begin((unsigned)order->number);
        output_flow_send((struct agent_message){.type = AGENT_ATTEMPT_CLEARED}, NULL, 0);
        break;
    case AGENT_FINISH:
        finish();
        break;
    default:
        DL_FOREACH (agent.children, child)
            if (is_addressed(child, order->rank))
                handle_for_child(child, order, payload, bytes);
    }
}

static void on_stream_message(UNUSED struct message_stream *stream, const struct agent_message *order,
                              const char *payload, size_t bytes)
{
    handle_message(order, payload, bytes);
}

static void open_stream(int socket, const struct agent_bootstrap *bootstrap)
{
    agent.front_end = (struct message_stream){.on_message = on_stream_message, .on_broken = on_broken};
    if (!bootstrap) {
        message_stream_open(&agent.front_end, socket, NULL);
        return;
    }
    struct message_stream_keys keys;
    memcpy(keys.sending, bootstrap->upward_key, sizeof keys.sending);
    memcpy(keys.receiving, bootstrap->downward_key, sizeof keys.receiving);
    message_stream_open(&agent.front_end, socket, &keys);
    message_stream_send_token(&agent.front_end, bootstrap->token, sizeof bootstrap->token);
}

static _Noreturn void run(int socket, const struct agent_bootstrap *bootstrap)
{
    if (bootstrap)
        socket = agent_command_connect(bootstrap);
    signal(SIGPIPE, SIG_IGN);
    thread_set_short_slices(true);
    descendants_adopt();
    libev_start_loop();
    rank_signals_catch();
    agent.is_in_tree = bootstrap && bootstrap->joins_tree;
    if (agent.is_in_tree)
        relay_start(bootstrap, socket, (struct relay_handlers){handle_message, on_front_end_lost});
    else
        open_stream(socket, bootstrap);
    ev_run(EV_DEFAULT, 0);
    finish();
    _exit(EXIT_SUCCESS);
}

void agent_run(int socket, const struct agent_bootstrap *bootstrap)
{
    /* Signals from the terminal go to the front end alone, which passes them on. */
    setsid();
    run(socket, bootstrap);
}

void agent_run_remote(void)
{
    struct agent_bootstrap bootstrap;
    agent_command_read_bootstrap(&bootstrap);
    signal_watch_block();
    unsetenv("SLURM_PTY_PORT"); /* it was meant for srun */
    run(-1, &bootstrap);
}
