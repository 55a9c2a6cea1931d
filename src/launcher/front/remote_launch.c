#include "launcher/front/remote_launch.h"

#include "base/clock.h"
#include "base/inherited_descriptors.h"
#include "base/memory.h"
#include "base/process_handle.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "launcher/common/agent_command.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/text.h"
#include "launcher/front/agent_binding.h"
#include "launcher/front/agent_listener.h"
#include "launcher/front/agent_tree.h"
#include "launcher/front/launch_command.h"
#include "launcher/front/signal_step.h"
#include "launcher/front/srun.h"
#include "launcher/front/stdio_control.h"
#include "launcher/front/tree_launch.h"
#include "launcher/options/environment_options.h"
#include "launcher/policy/policy.h"
#include "launcher/scheduler/allocation.h"
#include "launcher/scheduler/slurm_allocation.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#define LAUNCH_COMMAND_EXIT_TIMEOUT SECOND

static agent_receiver *message_receiver;
static uint16_t own_umask;
static uint32_t listed_host_count; /* without those that spawns add */

static bool is_node_of_step(const struct host_entry *host)
{
    return launch_command_is("srun") && slurm_allocation_component_of(host->name) != SLURM_NO_COMPONENT;
}

static bool uses_tree_launch(void)
{
    if (!front.has_tree || launch_command_is("srun") || launch_command_is("fork"))
        return false;
    return settings.tree_launch == TREE_LAUNCH_AUTO ? launch_command_runs_ssh()
                                                    : settings.tree_launch == TREE_LAUNCH_YES;
}

static void make_bootstrap(struct agent_bootstrap *bootstrap, bool is_shared)
{
    randombytes_buf(bootstrap, sizeof *bootstrap);
    snprintf(bootstrap->version, sizeof bootstrap->version, "%s", EXEUNT_VERSION);
    memcpy(bootstrap->address, agent_listener_address(), sizeof bootstrap->address);
    bootstrap->port = agent_listener_port();
    bootstrap->is_shared = is_shared;
    bootstrap->joins_tree = front.has_tree;
    bootstrap->leaves_command = uses_tree_launch();
    bootstrap->failure_timeout = settings.failure_timeout;
}

/* False, with errno set, if there is no process for it. */
static bool start_launcher(struct agent_handle *agent)
{
    if (launch_command_is("srun") && agent->host->is_remote) {
        int input = agent_command_make_input(&agent->bootstrap);
        if (input < 0)
            return false;
        agent->srun_pidfd =
            srun_start(agent->host->name, "--agent", (int[]){input, STDERR_FILENO, STDERR_FILENO});
        close(input);
        return agent->srun_pidfd >= 0;
    }
    struct string_list words = launch_command_words(agent->host);
    pid_t pid = agent_command_start(&words, &agent->bootstrap, STDERR_FILENO);
    string_list_clear(&words);
    agent->pid = pid > 0 ? pid : 0;
    return pid > 0;
}

/* Starts an agent that connects back. False, with errno set, if it cannot. */
static bool start_awaited_agent(struct agent_handle *agent)
{
    make_bootstrap(&agent->bootstrap, false);
    if (!agent->host->is_remote)
        agent->bootstrap.leaves_command = false;
    bool is_started = start_launcher(agent);
    if (is_started)
        agent_listener_await(agent);
    return is_started;
}

static void start_remote_agent(struct agent_handle *agent)
{
    if (!start_awaited_agent(agent))
        startup_error_errno(LIMIT_TASK, "cannot start the agent for %s", agent->host->name);
}

/* Starts this agent, and all those of its component of the Slurm job. A site may limit steps, and some
 * networks connect only the processes of one step. */
static void start_step(struct agent_handle *first)
{
    int component = slurm_allocation_component_of(first->host->name);
    struct agent_bootstrap shared;
    make_bootstrap(&shared, true);
    int input = agent_command_make_input(&shared);
    struct string_list nodes = {0};
    for (struct agent_handle *agent = first; agent < front.agents + front.agent_count; agent++)
        if (slurm_allocation_component_of(agent->host->name) == component)
            string_list_add(&nodes, agent->host->name);
    int pidfd =
        input < 0 ? -1 : srun_start_on_nodes(&nodes, "--agent", (int[]){input, STDERR_FILENO, STDERR_FILENO});
    if (pidfd < 0)
        startup_error_errno(LIMIT_TASK, "cannot start the agent for %s", first->host->name);
    close(input);
    for (struct agent_handle *agent = first; agent < front.agents + front.agent_count; agent++) {
        if (slurm_allocation_component_of(agent->host->name) != component)
            continue;
        agent->bootstrap = shared;
        agent_bootstrap_derive(&agent->bootstrap, agent->host->name);
        agent->srun_pidfd = pidfd;
        agent->shares_step = nodes.count > 1;
        agent_listener_await(agent);
    }
    string_list_clear(&nodes);
}

static void fork_agent(struct agent_handle *agent, agent_entry *run_agent)
{
    int ends[2];
    bool has_sockets = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    agent->pid = has_sockets ? fork() : -1;
    if (agent->pid < 0)
        startup_error_errno(LIMIT_TASK, "cannot start the agent for %s", agent->host->name);
    if (agent->pid == 0) {
        /* Any other descriptor would keep a stream or a pipe open after its owner's death. */
        dup2(ends[1], STDERR_FILENO + 1);
        inherited_descriptors_close(STDERR_FILENO + 2);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        run_agent(STDERR_FILENO + 1, NULL);
    }
    close(ends[1]);
    agent->local_socket = ends[0];
}

/* A virtual host connects to the tree as another machine would. */
static void fork_agent_of_tree(struct agent_handle *agent, agent_entry *run_agent)
{
    make_bootstrap(&agent->bootstrap, false);
    agent->pid = fork();
    if (agent->pid < 0)
        startup_error_errno(LIMIT_TASK, "cannot start the agent for %s", agent->host->name);
    if (agent->pid == 0) {
        inherited_descriptors_close(STDERR_FILENO + 1);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        run_agent(-1, &agent->bootstrap);
    }
    agent_listener_await(agent);
}

/* Without a tree, mpiexec keeps a descriptor for each host. */
static void check_host_count(void)
{
    struct rlimit descriptors;
    if (strcmp(settings.launcher, "fork") == 0 && front.agent_count > VIRTUAL_HOST_LIMIT)
        startup_error(STATUS_USAGE, "there are %u hosts, but one machine can stand for at most %d",
                      front.agent_count, VIRTUAL_HOST_LIMIT);
    if (!front.has_tree && getrlimit(RLIMIT_NOFILE, &descriptors) == 0 &&
        front.agent_count > descriptors.rlim_cur) {
        errno = EMFILE;
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot connect to %u hosts", front.agent_count);
    }
}

static bool has_launcher_failed(void)
{
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0)
        return false;
    for (uint32_t i = 0; i < front.agent_count; i++)
        if (front.agents[i].pid == child.si_pid)
            return child.si_status != 0;
    return false;
}

static bool is_other_machine(const char *name)
{
    return strcmp(settings.launcher, "fork") != 0 && !host_is_this_machine(name);
}

/* If the job needs srun at all, mpiexec's own node is in the step with the others. */
static bool mark_remote_hosts(struct host_list *hosts)
{
    bool has_remote = false;
    for (struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++) {
        host->is_remote = is_other_machine(host->name);
        has_remote = has_remote || host->is_remote;
    }
    for (struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++)
        if (has_remote && is_node_of_step(host))
            host->is_remote = true;
    return has_remote;
}

/* The agent of mpiexec's own host is forked, and keeps its socket. */
static void mark_hosts_of_tree(struct host_list *hosts)
{
    for (struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++)
        host->is_in_tree = host->is_remote || launch_command_is("fork");
    agent_tree_create(hosts->count + ADDED_HOST_LIMIT);
}

void remote_launch_start(struct host_list *hosts, agent_entry *run_agent)
{
    front.agent_count = hosts->count;
    listed_host_count = hosts->count;
    /* A deterministic run has no network. */
    front.has_tree = hosts->count > (unsigned)settings.agent_fan_out && !settings.deterministic;
    check_host_count();
    own_umask = (uint16_t)umask(0);
    umask(own_umask);
    front.agents = memory_zeroed(hosts->count + ADDED_HOST_LIMIT, sizeof *front.agents);
    for (uint32_t i = 0; i < hosts->count; i++)
        front.agents[i] = (struct agent_handle){.index = i, .host = &hosts->entries[i], .srun_pidfd = -1};
    bool has_remote = mark_remote_hosts(hosts);
    if (front.has_tree)
        mark_hosts_of_tree(hosts);
    if (has_remote || front.has_tree)
        agent_listener_open(has_remote);
    /* One host that cannot be reached fails the launch, so the rest of a long list need not be tried. */
    for (uint32_t i = 0; i < hosts->count && !has_launcher_failed(); i++) {
        struct agent_handle *agent = &front.agents[i];
        if (!agent->host->is_remote && agent->host->is_in_tree)
            fork_agent_of_tree(agent, run_agent);
        else if (!agent->host->is_remote)
            fork_agent(agent, run_agent);
        else if (uses_tree_launch())
            continue;
        else if (!is_node_of_step(agent->host))
            start_remote_agent(agent);
        else if (!agent->is_awaited)
            start_step(agent);
    }
    if (launch_command_is("srun") && !has_remote)
        signal_step_start();
}

static void list_variables(const struct host_entry *host, struct byte_buffer *words)
{
    bool is_started_by_srun = launch_command_is("srun");
    if (is_started_by_srun)
        slurm_allocation_list_requests(host->name, words);
    for (char **variable = environ; *variable; variable++) {
        /* srun has carried the whole environment, and Slurm has then set or unset what is the node's own. */
        bool is_left_to_scheduler = is_started_by_srun || allocation_sets_for_each_host(*variable);
        if (is_left_to_scheduler ? environment_is_named(*variable) : environment_is_forwarded(*variable))
            byte_buffer_append(words, *variable, strlen(*variable) + 1);
    }
}

static void report_lost(const struct agent_handle *agent, const char *why)
{
    policy_on_host_lost(&front.job, agent->index, why, clock_now());
}

static void on_broken(struct message_stream *stream)
{
    /* The kernel resets the connection of an agent that dies with messages unread. */
    bool has_cause = stream->error && stream->error != ECONNRESET;
    char *why = has_cause ? text_format("lost its agent (%s)", strerror(stream->error))
                          : text_format("lost its agent");
    report_lost(container_of(stream, struct agent_handle, stream), why);
    free(why);
}

static void send_setup(struct agent_handle *agent)
{
    struct host_setup setup = {.job = front.job_id,
                               .age = clock_now() - front.epoch,
                               .index = agent->index,
                               .host_count = front.agent_count,
                               .is_virtual = strcmp(settings.launcher, "fork") == 0 && listed_host_count > 1,
                               .umask = own_umask,
                               .stdio = stdio_control_setup(agent)};
    snprintf(setup.ifhn, sizeof setup.ifhn, "%s", agent->host->ifhn ? agent->host->ifhn : "");
    snprintf(setup.name, sizeof setup.name, "%s", agent->host->name);
    memcpy(setup.address, agent_listener_address(), sizeof setup.address);
    struct byte_buffer payload = {0};
    byte_buffer_append(&payload, &setup, sizeof setup);
    if (agent->host->is_remote)
        list_variables(agent->host, &payload);
    policy_on_agent_connected(&front.job, agent->index);
    agent_binding_send(agent);
    front_send(agent, (struct agent_message){.type = AGENT_SETUP}, payload.data, payload.length);
    byte_buffer_clear(&payload);
}

static void on_message(struct agent_handle *agent, const struct agent_message *message, const char *payload,
                       size_t bytes)
{
    if (message->type == AGENT_OTHER_NOT_STARTED) {
        tree_launch_on_not_started((uint32_t)message->number);
        return;
    }
    if (message->type == AGENT_READY)
        tree_launch_on_ready(agent);
    message_receiver(agent, message, payload, bytes);
}

static void on_stream_message(struct message_stream *stream, const struct agent_message *message,
                              const char *payload, size_t bytes)
{
    on_message(container_of(stream, struct agent_handle, stream), message, payload, bytes);
}

static void open_stream(struct agent_handle *agent, int descriptor, const struct message_stream_keys *keys)
{
    agent->stream = (struct message_stream){.on_message = on_stream_message, .on_broken = on_broken};
    message_stream_open(&agent->stream, descriptor, keys);
    LL_APPEND2(front.first_with_stream, agent, next_with_stream);
    send_setup(agent);
}

static void on_joined_tree(struct agent_handle *agent)
{
    agent_listener_stop_awaiting(agent);
    send_setup(agent);
}

static void report_if_awaited(const struct agent_handle *agent)
{
    if (agent->is_awaited)
        report_lost(agent, "cannot be reached, or cannot run mpiexec's agent");
}

static void on_exit_of_srun(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    ev_io_stop(EV_DEFAULT, watcher);
    report_if_awaited(container_of(watcher, struct agent_handle, srun_watcher));
}

static void on_exit_of_launcher(UNUSED struct ev_loop *loop, ev_child *watcher, UNUSED int events)
{
    struct agent_handle *agent = container_of(watcher, struct agent_handle, exit_watcher);
    ev_child_stop(EV_DEFAULT, watcher);
    agent->pid = 0;
    if (!agent->bootstrap.leaves_command || watcher->rstatus != 0)
        report_if_awaited(agent);
    if (agent->bootstrap.leaves_command)
        tree_launch_on_command_ended();
}

static void watch_launcher(struct agent_handle *agent)
{
    if (agent->srun_pidfd >= 0)
        io_watch(&agent->srun_watcher, on_exit_of_srun, agent->srun_pidfd, EV_READ);
    if (!agent->pid) /* or it was not tried */
        return;
    ev_child_init(&agent->exit_watcher, on_exit_of_launcher, agent->pid, 0);
    ev_child_start(EV_DEFAULT, &agent->exit_watcher);
}

static void start_for_tree_launch(struct agent_handle *agent, const struct agent_handle *starter)
{
    if (!starter) {
        start_remote_agent(agent);
        watch_launcher(agent);
        return;
    }
    make_bootstrap(&agent->bootstrap, false);
    agent_listener_await(agent);
    struct byte_buffer payload = {0};
    byte_buffer_append(&payload, &agent->bootstrap, sizeof agent->bootstrap);
    struct string_list words = launch_command_words(agent->host);
    for (size_t i = 0; i < words.count; i++)
        byte_buffer_append(&payload, words.items[i], strlen(words.items[i]) + 1);
    struct agent_message order = {.type = AGENT_START_OTHER, .number = (int32_t)agent->index};
    agent_tree_send(starter, order, payload.data, payload.length);
    string_list_clear(&words);
    byte_buffer_clear(&payload);
}

void remote_launch_connect(agent_receiver *receiver)
{
    message_receiver = receiver;
    agent_listener_watch(
        (struct agent_listener_handlers){.on_connected = open_stream, .on_lost = report_lost});
    for (struct agent_handle *agent = front.agents; agent < front.agents + front.agent_count; agent++) {
        watch_launcher(agent);
        if (agent->pid && !agent->host->is_remote && !agent->host->is_in_tree)
            open_stream(agent, agent->local_socket, NULL);
    }
    if (front.has_tree)
        agent_tree_watch((struct agent_tree_handlers){
            .on_joined = on_joined_tree, .on_message = on_message, .on_lost = report_lost});
    if (uses_tree_launch())
        tree_launch_begin(start_for_tree_launch);
    /* One may have exited before the loop was there to notice. */
    ev_feed_signal_event(EV_DEFAULT, SIGCHLD);
}

char *remote_launch_add(struct host_entry *host)
{
    host->is_remote = is_other_machine(host->name);
    host->is_in_tree = front.has_tree;
    struct agent_handle *agent = &front.agents[front.agent_count];
    *agent =
        (struct agent_handle){.index = front.agent_count++, .host = host, .srun_pidfd = -1, .is_added = true};
    if (settings.deterministic)
        return text_format("is not in the job's list of hosts, and --deterministic cannot add one");
    bool has_network = listed_host_count > 1 || settings.interface[0];
    if (!has_network && (host->is_remote || front.agents[0].host->is_remote))
        return text_format("cannot be added, since a job that starts on one host opens no network; start it "
                           "with --interface");
    if (!agent_listener_reopen() || !start_awaited_agent(agent)) {
        char *why = text_format("cannot be added: %s", limit_explain(errno, LIMIT_TASK, 0).text);
        agent_listener_stop_awaiting(agent);
        return why;
    }
    watch_launcher(agent);
    return NULL;
}

static void await_exit(int pidfd, int64_t limit)
{
    int64_t left = limit - clock_now();
    poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, left > 0 ? (int)(left / MILLISECOND) : 0);
}

/* It exits when it has killed the processes of its host. */
static void await_watchdog(pid_t pid)
{
    int descriptor = process_handle_open(pid);
    if (descriptor < 0)
        return;
    kill(pid, WATCHDOG_STOP_SIGNAL);
    kill(pid, SIGCONT);
    await_exit(descriptor, clock_now() + KILL_TIMEOUT + LAUNCH_COMMAND_EXIT_TIMEOUT);
    close(descriptor);
}

void remote_launch_drop(struct agent_handle *agent)
{
    agent_listener_stop_awaiting(agent);
    message_stream_close(&agent->stream);
    if (agent->host->is_in_tree)
        agent_tree_remove(agent);
    if (agent->pid && !agent->host->is_remote && settings.on_failure == ON_FAILURE_RESTART)
        await_watchdog(agent->pid);
    if (agent->srun_pidfd >= 0 && !agent->shares_step)
        process_handle_signal(agent->srun_pidfd, SIGTERM);
    if (agent->pid)
        kill(agent->pid, agent->host->is_remote ? SIGTERM : SIGKILL);
}

void remote_launch_await_launchers(void)
{
    int64_t limit = clock_now() + LAUNCH_COMMAND_EXIT_TIMEOUT;
    agent_listener_close();
    if (front.has_tree)
        agent_tree_end(limit);
    for (struct agent_handle *agent = front.agents; agent < front.agents + front.agent_count; agent++) {
        message_stream_close(&agent->stream);
        if (agent->srun_pidfd >= 0)
            await_exit(agent->srun_pidfd, limit);
        int descriptor = agent->pid ? process_handle_open(agent->pid) : -1;
        if (descriptor < 0)
            continue;
        await_exit(descriptor, limit);
        waitpid(agent->pid, NULL, WNOHANG);
        close(descriptor);
    }
}
