#include "launcher/relay/relay.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "launcher/common/agent_command.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/token_listener.h"
#include "launcher/relay/tree_link.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

struct received_message {
    struct received_message *prev, *next;
    struct byte_buffer bytes;
};

/* The command that starts another host's agent. */
struct started_command {
    ev_child watcher;
    int32_t host;
};

static struct tree_node node;
static struct agent_bootstrap bootstrap;
static struct relay_handlers handlers;
static int first_connection;
static char own_address[ADDRESS_TEXT_BYTES];
static struct token_listener listener;
static _Atomic int64_t *last_contact;
static struct received_message *received;
static ev_timer delivery_timer;

static void on_frame(struct tree_link *link, const struct tree_frame *frame)
{
    tree_node_on_frame(&node, link, frame, clock_now());
}

static void on_link_failed(struct tree_link *link, enum tree_link_failure failure)
{
    tree_node_on_link_failed(&node, link, failure, clock_now());
}

static const struct tree_link_handlers link_handlers = {.on_frame = on_frame, .on_failed = on_link_failed};

static void *ask(UNUSED struct tree_node *asker, uint32_t epoch)
{
    struct tree_ticket ticket = {.hello = {.epoch = epoch, .port = listener.port}};
    memcpy(ticket.hello.agent_id, bootstrap.token, sizeof ticket.hello.agent_id);
    socket_address_parse(bootstrap.address, (uint16_t)bootstrap.port, &ticket.address);
    tree_ticket_sign(&ticket, bootstrap.upward_key);
    struct tree_link *link = tree_link_connect(first_connection, &ticket, &link_handlers);
    first_connection = -1;
    if (bootstrap.failure_timeout != NEVER)
        tree_link_keep_alive(link);
    return link;
}

static void *join(UNUSED struct tree_node *joiner, const struct tree_piece *piece)
{
    struct tree_ticket ticket = {0};
    if (piece->length == sizeof ticket)
        memcpy(&ticket, piece->bytes, sizeof ticket);
    return tree_link_connect(-1, &ticket, &link_handlers);
}

static void send_frame(UNUSED struct tree_node *sender, void *link, const struct tree_frame *frame)
{
    tree_link_send(link, frame);
}

static int64_t last_packet(UNUSED struct tree_node *asker, void *link)
{
    return tree_link_last_packet(link);
}

static void close_link(UNUSED struct tree_node *closer, void *link)
{
    tree_link_close(link);
}

static void report_not_started(int32_t host)
{
    relay_send((struct agent_message){.type = AGENT_OTHER_NOT_STARTED, .number = host}, NULL, 0);
}

static void on_exit_of_command(UNUSED struct ev_loop *loop, ev_child *watcher, UNUSED int events)
{
    struct started_command *command = container_of(watcher, struct started_command, watcher);
    ev_child_stop(EV_DEFAULT, watcher);
    if (watcher->rstatus != 0)
        report_not_started(command->host);
    free(command);
}

/* What the command prints is not kept: after a failure the front end runs it too. */
static void start_other_agent(int32_t host, const char *payload, size_t bytes)
{
    struct agent_bootstrap other;
    memcpy(&other, payload, sizeof other);
    struct string_list words = {0};
    for (const char *word = payload + sizeof other; word < payload + bytes; word += strlen(word) + 1)
        string_list_add(&words, word);
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pid_t pid = nothing < 0 ? -1 : agent_command_start(&words, &other, nothing);
    if (nothing >= 0)
        close(nothing);
    string_list_clear(&words);
    if (pid < 0) {
        report_not_started(host);
        return;
    }
    struct started_command *command = memory_zeroed(1, sizeof *command);
    command->host = host;
    ev_child_init(&command->watcher, on_exit_of_command, pid, 0);
    ev_child_start(EV_DEFAULT, &command->watcher);
}

static void handle_message(const char *bytes, size_t count)
{
    struct agent_message message;
    if (!tree_link_unwrap(bytes, count, &message))
        startup_error(EXIT_FAILURE, "an agent has got a message that is not mpiexec's");
    if (message.type == AGENT_START_OTHER)
        start_other_agent(message.number, bytes + sizeof message, count - sizeof message);
    else
        handlers.on_message(&message, bytes + sizeof message, count - sizeof message);
}

static void deliver_received(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    struct received_message *list = received, *message, *next;
    received = NULL;
    DL_FOREACH_SAFE (list, message, next) {
        handle_message(message->bytes.data, message->bytes.length);
        byte_buffer_clear(&message->bytes);
        free(message);
    }
    if (node.state == TREE_NODE_ENDED)
        handlers.on_ended();
}

/* In the next turn of the loop, when the children have been sent a broadcast too. It may take long to handle.
 */
static void schedule_delivery(UNUSED struct tree_node *receiver)
{
    if (!ev_is_active(&delivery_timer) && !ev_is_pending(&delivery_timer))
        timer_arm(&delivery_timer, deliver_received, 0);
}

static void deliver(struct tree_node *receiver, struct byte_buffer bytes)
{
    struct received_message *message = memory_allocate(sizeof *message);
    message->bytes = bytes;
    DL_APPEND(received, message);
    schedule_delivery(receiver);
}

static bool on_hello(int descriptor, const uint8_t token[TOKEN_LISTENER_TOKEN_BYTES])
{
    struct tree_hello hello;
    struct message_stream_keys keys;
    memcpy(&hello, token, sizeof hello);
    if (!tree_ticket_check(&hello, bootstrap.downward_key, &keys))
        return false;
    tree_node_on_child(&node, tree_link_accept(descriptor, &keys, &link_handlers), hello.host, hello.epoch,
                       hello.parent_epoch, clock_now());
    return true;
}

static void on_node_timer(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    tree_node_tick(&node, clock_now());
}

/* Runs before each wait of the loop, and so after whatever may have changed the node. */
static void follow_node(UNUSED struct ev_loop *loop, UNUSED ev_prepare *watcher, UNUSED int events)
{
    static struct deadline_timer timer;
    deadline_timer_set(&timer, on_node_timer, tree_node_deadline(&node));
    atomic_store(last_contact, node.last_contact);
}

static void listen_for_children(int connection)
{
    union socket_address own;
    if (getsockname(connection, &own.any, &(socklen_t){sizeof own}) != 0)
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot find this host's address");
    socket_address_format(&own, own_address);
    listener.on_token = on_hello;
    if (!token_listener_open(&listener, own_address))
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot listen on %s", own_address);
    token_listener_watch(&listener);
}

void relay_start(const struct agent_bootstrap *given, int connection, struct relay_handlers given_handlers)
{
    static const struct tree_node_driver driver = {.ask = ask,
                                                   .join = join,
                                                   .send = send_frame,
                                                   .last_packet = last_packet,
                                                   .close = close_link,
                                                   .deliver = deliver,
                                                   .ended = schedule_delivery};
    bootstrap = *given;
    handlers = given_handlers;
    first_connection = connection;
    last_contact =
        mmap(NULL, sizeof *last_contact, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (last_contact == MAP_FAILED)
        startup_error(EXIT_FAILURE, "cannot map a page: %m");
    listen_for_children(connection);
    tree_node_create(&node, &driver, bootstrap.failure_timeout, clock_now());
    static ev_prepare watcher;
    ev_prepare_init(&watcher, follow_node);
    ev_prepare_start(EV_DEFAULT, &watcher);
}

void relay_send(struct agent_message message, const void *payload, size_t bytes)
{
    tree_node_send(&node, tree_link_wrap(&message, payload, bytes));
}

const char *relay_own_address(void)
{
    return own_address;
}

const _Atomic int64_t *relay_last_contact(void)
{
    return last_contact;
}
