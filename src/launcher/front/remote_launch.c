#include "launcher/front/remote_launch.h"

#include "base/clock.h"
#include "base/inherited_descriptors.h"
#include "base/memory.h"
#include "base/process_handle.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"
#include "launcher/front/agent_binding.h"
#include "launcher/front/agent_listener.h"
#include "launcher/front/signal_step.h"
#include "launcher/front/srun.h"
#include "launcher/front/stdio_control.h"
#include "launcher/options/environment_options.h"
#include "launcher/policy/policy.h"
#include "launcher/scheduler/allocation.h"
#include "launcher/scheduler/slurm_allocation.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAUNCH_COMMAND_EXIT_TIMEOUT SECOND

static message_stream_receiver *message_receiver;
static uint16_t own_umask;
static uint32_t listed_host_count; /* without those that spawns add */

static void add_words(struct string_list *words, const char *text)
{
    char *copy = memory_copy_string(text), *rest = NULL;
    for (const char *word = strtok_r(copy, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        string_list_add(words, word);
    free(copy);
}

/* ssh hands its words to a shell. Only this program's path is among them, and it is quoted if it needs that.
 */
static void add_quoted(struct string_list *words, const char *text)
{
    struct byte_buffer quoted = {0};
    for (; *text; text++) {
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+", *text))
            byte_buffer_append(&quoted, "\\", 1);
        byte_buffer_append(&quoted, text, 1);
    }
    byte_buffer_append(&quoted, "", 1);
    string_list_add(words, quoted.data);
    byte_buffer_clear(&quoted);
}

static const char *choose_launcher(void)
{
    return settings.launcher[0] ? settings.launcher : allocation_launcher();
}

static bool uses_srun(void)
{
    return strcmp(choose_launcher(), "srun") == 0;
}

static bool is_node_of_step(const struct host_entry *host)
{
    return uses_srun() && slurm_allocation_component_of(host->name) != SLURM_NO_COMPONENT;
}

static _Noreturn void run_launcher(const char *host_name)
{
    const char *launcher = choose_launcher();
    struct string_list words = {0};
    add_words(&words, strcmp(launcher, "ssh") == 0 ? "ssh -x -T -o BatchMode=yes --" : launcher);
    string_list_add(&words, host_name);
    add_quoted(&words, process_own_path());
    string_list_add(&words, "--agent");
    execvp(words.items[0], words.items);
    startup_error(STATUS_NOT_FOUND, "cannot run %s: %m", words.items[0]);
}

/* A fork is no agent once this process has its loop and its threads. */
static _Noreturn void run_local_agent(void)
{
    execl(process_own_path(), process_own_path(), "--agent", (char *)NULL);
    startup_error(STATUS_NOT_FOUND, "cannot run %s: %m", process_own_path());
}

/* False, with errno set, if there is no process for it. */
static bool start_launcher(struct agent_handle *agent, int input)
{
    if (uses_srun() && agent->host->is_remote) {
        agent->srun_pidfd =
            srun_start(agent->host->name, "--agent", (int[]){input, STDERR_FILENO, STDERR_FILENO});
        return agent->srun_pidfd >= 0;
    }
    pid_t parent = getpid();
    agent->pid = fork();
    if (agent->pid == 0) {
        process_setup_child(parent);
        setsid();
        dup2(input, STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        if (!agent->host->is_remote)
            run_local_agent();
        run_launcher(agent->host->name);
    }
    return agent->pid > 0;
}

/* The bootstrap holds the keys, so it goes through standard input. Returns that, or -1 with errno set. */
static int make_bootstrap(struct agent_bootstrap *bootstrap, bool is_shared)
{
    char line[2 * sizeof *bootstrap + 1];
    randombytes_buf(bootstrap, sizeof *bootstrap);
    snprintf(bootstrap->version, sizeof bootstrap->version, "%s", EXEUNT_VERSION);
    memcpy(bootstrap->address, agent_listener_address(), sizeof bootstrap->address);
    bootstrap->port = agent_listener_port();
    bootstrap->is_shared = is_shared;
    sodium_bin2hex(line, sizeof line, (const uint8_t *)bootstrap, sizeof *bootstrap);
    line[sizeof line - 1] = '\n';
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    /* An empty pipe takes this much at once. */
    bool is_written = write(ends[1], line, sizeof line) == sizeof line;
    close(ends[1]);
    return is_written ? ends[0] : -1;
}

/* Starts an agent that connects back. False, with errno set, if it cannot. */
static bool start_awaited_agent(struct agent_handle *agent)
{
    int input = make_bootstrap(&agent->bootstrap, false);
    if (input < 0)
        return false;
    bool is_started = start_launcher(agent, input);
    close(input);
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
    int input = make_bootstrap(&shared, true);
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

/* mpiexec keeps a descriptor for each host. */
static void check_host_count(void)
{
    struct rlimit descriptors;
    if (strcmp(settings.launcher, "fork") == 0 && front.agent_count > VIRTUAL_HOST_LIMIT)
        startup_error(STATUS_USAGE, "there are %u hosts, but one machine can stand for at most %d",
                      front.agent_count, VIRTUAL_HOST_LIMIT);
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0 && front.agent_count > descriptors.rlim_cur) {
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

void remote_launch_start(struct host_list *hosts, agent_entry *run_agent)
{
    front.agent_count = hosts->count;
    listed_host_count = hosts->count;
    check_host_count();
    own_umask = (uint16_t)umask(0);
    umask(own_umask);
    front.agents = memory_zeroed(hosts->count + ADDED_HOST_LIMIT, sizeof *front.agents);
    for (uint32_t i = 0; i < hosts->count; i++)
        front.agents[i] = (struct agent_handle){.index = i, .host = &hosts->entries[i], .srun_pidfd = -1};
    bool has_remote = mark_remote_hosts(hosts);
    if (has_remote)
        agent_listener_open();
    /* One host that cannot be reached fails the launch, so the rest of a long list need not be tried. */
    for (uint32_t i = 0; i < hosts->count && !has_launcher_failed(); i++) {
        struct agent_handle *agent = &front.agents[i];
        if (!agent->host->is_remote)
            fork_agent(agent, run_agent);
        else if (!is_node_of_step(agent->host))
            start_remote_agent(agent);
        else if (!agent->is_awaited)
            start_step(agent);
    }
    if (uses_srun() && !has_remote)
        signal_step_start();
}

static void list_variables(const struct host_entry *host, struct byte_buffer *words)
{
    bool is_started_by_srun = uses_srun();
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

static void open_stream(struct agent_handle *agent, int descriptor, const struct message_stream_keys *keys)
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
    agent->stream = (struct message_stream){.on_message = message_receiver, .on_broken = on_broken};
    policy_on_agent_connected(&front.job, agent->index);
    message_stream_open(&agent->stream, descriptor, keys);
    agent_binding_send(agent);
    message_stream_send(&agent->stream, (struct agent_message){.type = AGENT_SETUP}, payload.data,
                        payload.length);
    byte_buffer_clear(&payload);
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
    report_if_awaited(agent);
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

void remote_launch_connect(message_stream_receiver *receiver)
{
    message_receiver = receiver;
    agent_listener_watch(
        (struct agent_listener_handlers){.on_connected = open_stream, .on_lost = report_lost});
    for (struct agent_handle *agent = front.agents; agent < front.agents + front.agent_count; agent++) {
        watch_launcher(agent);
        if (agent->pid && !agent->host->is_remote)
            open_stream(agent, agent->local_socket, NULL);
    }
    /* One may have exited before the loop was there to notice. */
    ev_feed_signal_event(EV_DEFAULT, SIGCHLD);
}

char *remote_launch_add(struct host_entry *host)
{
    host->is_remote = is_other_machine(host->name);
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

/* It exits when it has killed the processes of its host, which it does when the connection closes. */
static void await_watchdog(pid_t pid)
{
    int descriptor = process_handle_open(pid);
    if (descriptor < 0)
        return;
    kill(pid, SIGCONT);
    await_exit(descriptor, clock_now() + KILL_TIMEOUT + LAUNCH_COMMAND_EXIT_TIMEOUT);
    close(descriptor);
}

void remote_launch_drop(struct agent_handle *agent)
{
    agent_listener_stop_awaiting(agent);
    message_stream_close(&agent->stream);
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
