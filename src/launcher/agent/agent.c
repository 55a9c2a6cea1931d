/* The agent's life, and its orders from the front end. */
#include "launcher/agent/agent.h"

#include "base/cleanup_journal.h"
#include "base/clock.h"
#include "base/host_identity.h"
#include "base/ip_address.h"
#include "base/settings.h"
#include "launcher/agent/core_dumps.h"
#include "launcher/agent/debuggers.h"
#include "launcher/agent/links.h"
#include "launcher/agent/pmix_host.h"
#include "launcher/agent/start.h"
#include "launcher/agent/streams.h"
#include "launcher/agent/watch.h"
#include "launcher/common/system.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

static struct strings environment; /* for the ranks */

static void send_line(struct wire_message message, char *line)
{
    agent_send(message, line, strlen(line));
    free(line);
}

static _Noreturn void finish(void)
{
    pid_t stuck = descendants_kill(STUCK_SECONDS);
    if (stuck)
        send_line((struct wire_message){.type = WIRE_NOTE},
                  text_format("process %d on %s cannot be killed", stuck, agent.setup.name));
    streams_close_all();
    journal_leave();
    agent_send((struct wire_message){.type = WIRE_FINISHED}, NULL, 0);
    wire_flush(&agent.wire, -1);
    _exit(EXIT_SUCCESS);
}

static void abandon_job(void)
{
    agent.emptied = finish;
    core_dumps_cut_short();
    streams_add_credit(INT32_MAX / 2);
    struct child *child;
    DL_FOREACH (agent.children, child)
        watch_end(child, (struct link_message){LINK_END, TERMINATION_LAUNCHER_SIGNAL, EXIT_FAILURE, {0}},
                  true);
    if (!agent.children)
        finish();
}

static void on_broken(UNUSED struct wire *wire)
{
    abandon_job();
}

/* The front end will count this host as lost. */
static void on_signal(UNUSED struct ev_loop *loop, UNUSED ev_signal *watcher, UNUSED int events)
{
    wire_close(&agent.wire);
    abandon_job();
}

/* The kernel answers for a front end that is only stopped, so only a lost host ends the connection. The limit
 * leaves room for the pauses that TCP makes after a cut shorter than the failure timeout. */
static void watch_connection(int socket)
{
    if (settings.failure_timeout == NEVER)
        return;
    int milliseconds =
        (int)(settings.failure_timeout > 3600 * SECOND ? 3600000 : settings.failure_timeout / MILLISECOND);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){2 * milliseconds + 1000}, sizeof(int));
}

/* Returns NULL, or why the user's settings do not fit this host. */
static char *apply_settings(void)
{
    char reason[SETTINGS_PROBLEM_BYTES];
    struct sockaddr_in own;
    if (!settings_load(reason))
        return text_format("%s", reason);
    if (agent.wire.is_sealed &&
        getsockname(agent.wire.reader.fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0) {
        inet_ntop(AF_INET, &own.sin_addr, agent.setup.address, sizeof agent.setup.address);
        watch_connection(agent.wire.reader.fd);
    }
    if (settings.interface[0] && !address_choose(settings.interface, agent.setup.address))
        return text_format("no interface matches '%s'", settings.interface);
    return NULL;
}

/* Returns NULL, or what the system has denied. */
static char *open_services(void)
{
    debuggers_start_looking();
    agent.host = host_identity(agent.setup.is_virtual ? agent.setup.name : "");
    int error = links_listen(watch_hear, start_give_up_unlinked);
    if (error)
        return text_format("cannot listen for ranks: %s", limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    char *failure = pmix_host_start();
    if (failure)
        return failure;
    journal_sweep(settings.journal_dir, NULL);
    journal_join(settings.journal_dir, agent.setup.job);
    return NULL;
}

static void set_up(const char *payload, size_t bytes)
{
    memcpy(&agent.setup, payload, sizeof agent.setup);
    agent.epoch = clock_now() - agent.setup.age;
    for (const char *word = payload + sizeof agent.setup; word < payload + bytes; word += strlen(word) + 1)
        putenv(text_format("%s", word));
    for (char **variable = environ; *variable; variable++)
        if (!text_after(*variable, "PMIX_") && !text_after(*variable, "EXEUNT_PARENT="))
            strings_add(&environment, *variable);
    strings_add(&environment, "PMIX_MCA_gds=hash");
    char *refusal = apply_settings();
    int status = refusal ? STATUS_USAGE : EXIT_FAILURE;
    if (!refusal)
        refusal = open_services();
    if (refusal)
        send_line((struct wire_message){.type = WIRE_REFUSAL, .number = status}, refusal);
    else
        agent_send((struct wire_message){.type = WIRE_READY}, NULL, 0);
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

static void give_cards(struct child *child, const char *cards, size_t bytes)
{
    enum { MOST = LINK_PAYLOAD_LIMIT / LINK_CARD_BYTES * LINK_CARD_BYTES };
    for (size_t done = 0; done < bytes; done += MOST)
        links_tell(child, (struct link_message){.type = LINK_CARDS}, cards + done,
                   bytes - done < MOST ? bytes - done : MOST);
    child->has_cards = true;
}

static void obey_for(struct child *child, const struct wire_message *order, const char *payload, size_t bytes)
{
    if (order->type == WIRE_CARDS)
        give_cards(child, payload, bytes);
    else if (order->type == WIRE_TELL && child->has_cards)
        links_tell(child, order->link, payload, bytes);
    else if (order->type == WIRE_END && (!bytes || is_in_ranges(child->id, payload, bytes)))
        watch_end(child, order->link, !bytes);
    else if (order->type == WIRE_KILL)
        watch_kill(child, order->number);
    else if (order->type == WIRE_SIGNAL)
        watch_signal(child, order->number);
    else if (order->type == WIRE_FENCE && (debuggers_excuse(child) || child->is_leaving))
        agent_send((struct wire_message){.type = WIRE_SPARED, .rank = child->id}, NULL, 0);
    else if (order->type == WIRE_FENCE)
        watch_kill(child, EXIT_FENCED);
}

static void obey(UNUSED struct wire *wire, const struct wire_message *order, const char *payload,
                 size_t bytes)
{
    struct wire_message echo = *order;
    struct child *child;
    switch (order->type) {
    case WIRE_SETUP:
        set_up(payload, bytes);
        break;
    case WIRE_LAUNCH:
        start_world(order->rank.world, payload, bytes, &environment);
        break;
    case WIRE_PROBE:
        echo.type = WIRE_PROBED;
        agent_send(echo, NULL, 0);
        break;
    case WIRE_INPUT:
        streams_give_input(payload, bytes);
        break;
    case WIRE_CREDIT:
        streams_add_credit(order->number);
        break;
    case WIRE_FENCE_DONE:
        pmix_host_finish_fence(order->rank.world, order->number, payload, bytes);
        break;
    case WIRE_CUT_CORE_DUMPS:
        core_dumps_cut_short();
        break;
    case WIRE_DIE:
        raise(SIGKILL);
        break;
    case WIRE_FINISH:
        finish();
    default:
        DL_FOREACH (agent.children, child)
            if ((!order->rank.world || order->rank.world == child->id.world) &&
                (order->rank.rank == EVERY_RANK || order->rank.rank == child->id.rank))
                obey_for(child, order, payload, bytes);
    }
}

void agent_run(int socket, const struct wire_keys *keys)
{
    static ev_signal watchers[2];
    /* Signals from the terminal go to the front end alone, which passes them on. */
    if (!keys)
        setsid();
    signal(SIGPIPE, SIG_IGN);
    descendants_adopt();
    system_start_loop();
    for (int i = 0; i < 2; i++) {
        ev_signal_init(&watchers[i], on_signal, i ? SIGTERM : SIGHUP);
        ev_signal_start(EV_DEFAULT, &watchers[i]);
    }
    agent.wire = (struct wire){.received = obey, .broke = on_broken};
    wire_open(&agent.wire, socket, keys);
    ev_run(EV_DEFAULT, 0);
    finish();
}

void agent_answer_summons(void)
{
    struct summons summons;
    char line[2 * sizeof summons + 2];
    size_t length = 0;
    if (!fgets(line, sizeof line, stdin) ||
        sodium_hex2bin((uint8_t *)&summons, sizeof summons, line, 2 * sizeof summons, NULL, &length, NULL) !=
            0 ||
        strncmp(summons.version, EXEUNT_VERSION, sizeof summons.version) != 0)
        system_fail(STATUS_USAGE, "--agent is for mpiexec " EXEUNT_VERSION " to use");
    summons.address[sizeof summons.address - 1] = '\0';
    struct sockaddr_in front = {.sin_family = AF_INET, .sin_port = (uint16_t)summons.port};
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        system_fail_call(LIMIT_DESCRIPTOR, "cannot open a socket");
    setsockopt(descriptor, IPPROTO_TCP, TCP_SYNCNT, &(int){3}, sizeof(int));
    if (inet_pton(AF_INET, summons.address, &front.sin_addr) != 1 ||
        connect(descriptor, (struct sockaddr *)&front, sizeof front) != 0 ||
        send(descriptor, summons.ticket, sizeof summons.ticket, MSG_NOSIGNAL) != sizeof summons.ticket)
        system_fail(EXIT_FAILURE, "cannot connect back to %s (see --interface): %m", summons.address);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct wire_keys keys;
    memcpy(keys.sending, summons.upward_key, sizeof keys.sending);
    memcpy(keys.receiving, summons.downward_key, sizeof keys.receiving);
    agent_run(descriptor, &keys);
}
