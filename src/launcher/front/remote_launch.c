#include "launcher/front/remote_launch.h"

#include "base/clock.h"
#include "base/ip_address.h"
#include "base/memory.h"
#include "base/settings.h"
#include "launcher/common/system.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

/* Connections that have not yet shown a ticket. The oldest makes room, so they cannot keep an agent out. */
enum { MOST_CALLERS = 256 };
struct caller {
    ev_io reader;
    struct caller *prev, *next;
};

static struct remote_launch_handlers on;
static const struct host *host_of_rank_zero;
static char own_address[ADDRESS_TEXT_BYTES] = "127.0.0.1";
static ev_io listener = {.fd = -1};
static uint16_t port;
static struct caller *callers;
static unsigned caller_count, awaited;

static void listen_for_agents(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    if (!address_choose(settings.interface, own_address))
        system_fail(STATUS_USAGE, "no interface of this host matches '%s'", settings.interface);
    inet_pton(AF_INET, own_address, &address.sin_addr);
    listener.fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Room for all that an agent sends while this process is stopped. */
    setsockopt(listener.fd, SOL_SOCKET, SO_RCVBUF, &(int){1 << 20}, sizeof(int));
    if (listener.fd < 0 || bind(listener.fd, (struct sockaddr *)&address, length) != 0 ||
        listen(listener.fd, SOMAXCONN) != 0 ||
        getsockname(listener.fd, (struct sockaddr *)&address, &length) != 0)
        system_fail_call(LIMIT_DESCRIPTOR, "cannot listen on %s", own_address);
    port = address.sin_port;
}

static void add_words(struct strings *words, const char *text)
{
    char *copy = memory_copy_string(text), *rest = NULL;
    for (const char *word = strtok_r(copy, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        strings_add(words, word);
    free(copy);
}

/* ssh hands its words to a shell. Only this program's path is among them, and it is quoted if it needs that.
 */
static void add_quoted(struct strings *words, const char *text)
{
    struct bytes quoted = {0};
    for (; *text; text++) {
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+", *text))
            bytes_append(&quoted, "\\", 1);
        bytes_append(&quoted, text, 1);
    }
    bytes_append(&quoted, "", 1);
    strings_add(words, quoted.data);
    bytes_clear(&quoted);
}

static _Noreturn void run_launcher(const struct host *host)
{
    const char *launcher = settings.launcher[0] ? settings.launcher : getenv("SLURM_JOB_ID") ? "srun" : "ssh";
    bool is_srun = strcmp(launcher, "srun") == 0;
    struct strings words = {0};
    add_words(&words,
              is_srun ? "srun --quiet --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --mpi=none "
                        "--cpu-bind=none --no-kill --nodelist"
              : strcmp(launcher, "ssh") == 0 ? "ssh -x -T -o BatchMode=yes --"
                                             : launcher);
    strings_add(&words, host->name);
    (is_srun ? strings_add : add_quoted)(&words, system_own_path());
    strings_add(&words, "--agent");
    execvp(words.items[0], words.items);
    system_fail(STATUS_NOT_FOUND, "cannot run %s: %m", words.items[0]);
}

/* The summons holds the keys, so it goes through standard input. */
static void summon(struct host *host)
{
    struct summons *summons = &host->summons;
    char line[2 * sizeof *summons + 1];
    randombytes_buf(summons, sizeof *summons);
    snprintf(summons->version, sizeof summons->version, "%s", EXEUNT_VERSION);
    memcpy(summons->address, own_address, sizeof summons->address);
    summons->port = port;
    sodium_bin2hex(line, sizeof line, (const uint8_t *)summons, sizeof *summons);
    line[sizeof line - 1] = '\n';
    int ends[2];
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC) != 0 || write(ends[1], line, sizeof line) != sizeof line ||
        (host->pid = fork()) < 0)
        system_fail_call(LIMIT_TASK, "cannot start the agent for %s", host->name);
    if (host->pid == 0) {
        system_prepare_child(parent);
        setsid();
        dup2(ends[0], STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        run_launcher(host);
    }
    close(ends[0]);
    close(ends[1]);
    awaited++;
}

static void fork_agent(struct host *host, agent_entry *run_agent)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (host->pid = fork()) < 0)
        system_fail_call(LIMIT_TASK, "cannot start the agent for %s", host->name);
    if (host->pid == 0) {
        /* Any other descriptor would keep a wire or a pipe open after its owner's death. */
        dup2(ends[1], STDERR_FILENO + 1);
        close_range(STDERR_FILENO + 2, ~0U, 0);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        run_agent(STDERR_FILENO + 1, NULL);
    }
    close(ends[1]);
    host->wire.reader.fd = ends[0];
}

/* mpiexec keeps a descriptor for each host. */
static void check_host_count(void)
{
    struct rlimit descriptors;
    if (strcmp(settings.launcher, "fork") == 0 && job.list.count > VIRTUAL_HOST_LIMIT)
        system_fail(STATUS_USAGE, "there are %u hosts, but one machine can stand for at most %d",
                    job.list.count, VIRTUAL_HOST_LIMIT);
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0 && job.list.count > descriptors.rlim_cur) {
        errno = EMFILE;
        system_fail_call(LIMIT_DESCRIPTOR, "cannot connect to %u hosts", job.list.count);
    }
}

static bool has_launcher_failed(void)
{
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0)
        return false;
    for (uint32_t i = 0; i < job.list.count; i++)
        if (job.hosts[i].pid == child.si_pid)
            return child.si_status != 0;
    return false;
}

void remote_launch_start(agent_entry *run_agent)
{
    check_host_count();
    bool has_failed = false;
    job.hosts = memory_zeroed(job.list.count, sizeof *job.hosts);
    for (uint32_t i = 0; i < job.list.count; i++) {
        struct host *host = &job.hosts[i];
        *host = (struct host){.index = i, .name = job.list.entries[i].name};
        host->is_remote = strcmp(settings.launcher, "fork") != 0 && !hosts_is_this_machine(host->name);
        /* One host that cannot be reached fails the launch, so the rest of a long list need not be tried. */
        has_failed = has_failed || has_launcher_failed();
        if (has_failed) {
            host->state = HOST_LOST;
            continue;
        }
        if (host->is_remote && listener.fd < 0)
            listen_for_agents();
        if (host->is_remote)
            summon(host);
        else
            fork_agent(host, run_agent);
    }
}

bool remote_launch_shares_input(const struct host *input_host)
{
    return !input_host->is_remote && !isatty(STDIN_FILENO);
}

static bool describes_machine(const char *variable)
{
    static const char *const prefixes[] = {"HOSTNAME=", "HOST=", "DISPLAY=", "SSH_",
                                           "XDG_",      "SLURM", "PMI",      "DBUS_"};
    for (size_t i = 0; i < array_length(prefixes); i++)
        if (text_after(variable, prefixes[i]))
            return true;
    return false;
}

static void on_broken(struct wire *wire)
{
    /* The kernel resets the connection of an agent that dies with messages unread. */
    bool has_cause = wire->error && wire->error != ECONNRESET;
    char *why = text_format("lost its agent%s%s%s", has_cause ? " (" : "",
                            has_cause ? strerror(wire->error) : "", has_cause ? ")" : "");
    on.lost(container_of(wire, struct host, wire), why);
    free(why);
}

static void open_wire(struct host *host, int descriptor, const struct wire_keys *keys)
{
    struct host_setup setup = {.job = job.id,
                               .age = clock_now() - job.epoch,
                               .index = host->index,
                               .host_count = job.list.count,
                               .is_virtual = strcmp(settings.launcher, "fork") == 0 && job.list.count > 1,
                               .output_is_terminal = isatty(STDOUT_FILENO),
                               .inherits_input =
                                   host == host_of_rank_zero && remote_launch_shares_input(host)};
    snprintf(setup.name, sizeof setup.name, "%s", host->name);
    memcpy(setup.address, own_address, sizeof setup.address);
    struct bytes payload = {0};
    bytes_append(&payload, &setup, sizeof setup);
    for (char **variable = environ; host->is_remote && *variable; variable++)
        if (!describes_machine(*variable))
            bytes_append(&payload, *variable, strlen(*variable) + 1);
    host->wire = (struct wire){.received = on.received, .broke = on_broken};
    host->state = HOST_CONNECTED;
    host->heard = clock_now();
    wire_open(&host->wire, descriptor, keys);
    wire_send(&host->wire, (struct wire_message){.type = WIRE_SETUP}, payload.data, payload.length);
    bytes_clear(&payload);
}

static void forget_caller(struct caller *caller, bool closes)
{
    ev_io_stop(EV_DEFAULT, &caller->reader);
    if (closes)
        close(caller->reader.fd);
    DL_DELETE(callers, caller);
    caller_count--;
    free(caller);
}

static void read_ticket(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    uint8_t ticket[sizeof job.hosts->summons.ticket];
    int descriptor = reader->fd;
    struct host *host = job.hosts, *end = job.hosts + job.list.count;
    bool is_whole = recv(descriptor, ticket, sizeof ticket, 0) == sizeof ticket;
    while (host < end && (!is_whole || host->state != HOST_SUMMONED ||
                          sodium_memcmp(host->summons.ticket, ticket, sizeof ticket) != 0))
        host++;
    forget_caller((struct caller *)reader, host == end);
    if (host == end)
        return;
    struct wire_keys keys;
    memcpy(keys.sending, host->summons.downward_key, sizeof keys.sending);
    memcpy(keys.receiving, host->summons.upward_key, sizeof keys.receiving);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    open_wire(host, descriptor, &keys);
    if (--awaited == 0)
        io_close(&listener);
}

/* The connection stays in the listener's queue, so without this the loop would spin. */
static void make_room_for_caller(int error)
{
    if (error != EMFILE && error != ENFILE && error != ENOMEM && error != ENOBUFS)
        return;
    if (callers) {
        read_ticket(EV_DEFAULT, &callers->reader, EV_READ);
        return;
    }
    char *why =
        text_format("cannot be connected to mpiexec: %s", limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    io_close(&listener);
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++)
        if (host->state == HOST_SUMMONED)
            on.lost(host, why);
    free(why);
}

static void accept_caller(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    int descriptor = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0) {
        make_room_for_caller(errno);
        return;
    }
    if (caller_count >= MOST_CALLERS + awaited)
        forget_caller(callers, true);
    struct caller *caller = memory_zeroed(1, sizeof *caller);
    DL_APPEND(callers, caller);
    caller_count++;
    io_watch(&caller->reader, read_ticket, descriptor, EV_READ);
}

static void on_exit_of_launcher(UNUSED struct ev_loop *loop, ev_child *watcher, UNUSED int events)
{
    struct host *host = container_of(watcher, struct host, exit_watcher);
    ev_child_stop(EV_DEFAULT, watcher);
    host->pid = 0;
    if (host->state == HOST_SUMMONED)
        on.lost(host, "cannot be reached, or cannot run mpiexec's agent");
}

void remote_launch_connect(const struct remote_launch_handlers *handlers, const struct host *input_host)
{
    on = *handlers;
    host_of_rank_zero = input_host;
    if (listener.fd >= 0)
        io_watch(&listener, accept_caller, listener.fd, EV_READ);
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++) {
        if (host->state == HOST_LOST)
            continue;
        ev_child_init(&host->exit_watcher, on_exit_of_launcher, host->pid, 0);
        ev_child_start(EV_DEFAULT, &host->exit_watcher);
        if (!host->is_remote)
            open_wire(host, host->wire.reader.fd, NULL);
    }
    /* One may have exited before the loop was there to hear of it. */
    ev_feed_signal_event(EV_DEFAULT, SIGCHLD);
}

void remote_launch_drop(struct host *host)
{
    host->state = HOST_LOST;
    wire_close(&host->wire);
    if (host->pid)
        kill(host->pid, host->is_remote ? SIGTERM : SIGKILL);
}

void remote_launch_await_launchers(void)
{
    int64_t limit = clock_now() + SECOND;
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++) {
        wire_close(&host->wire);
        int descriptor = host->pid ? pidfd_open(host->pid, 0) : -1;
        int64_t left = limit - clock_now();
        if (descriptor < 0)
            continue;
        poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1,
             left > 0 ? (int)(left / MILLISECOND) : 0);
        waitpid(host->pid, NULL, WNOHANG);
        close(descriptor);
    }
}
