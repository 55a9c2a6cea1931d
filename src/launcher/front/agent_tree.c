#include "launcher/front/agent_tree.h"

#include "launcher/common/libev_helpers.h"
#include "launcher/front/event_log.h"
#include "launcher/front/port_probe.h"
#include "launcher/policy/policy.h"
#include "launcher/relay/tree_link.h"
#include "launcher/tree/tree_root.h"

#include <poll.h>
#include <unistd.h>

struct known_agent {
    uint8_t id[TREE_AGENT_ID_BYTES];
    union socket_address address; /* where it listens for children */
    UT_hash_handle hh;
};

static struct tree_root root;
static struct agent_tree_handlers handlers;
static struct known_agent *known_by_host, *known_by_id;

static void send_frame(UNUSED struct tree_root *sender, void *link, const struct tree_frame *frame)
{
    tree_link_send(link, frame);
}

static void close_link(UNUSED struct tree_root *closer, void *link)
{
    tree_link_close(link);
}

static struct tree_piece *make_ticket(UNUSED struct tree_root *maker, const struct tree_member *member)
{
    const struct tree_member *parent = member->parent;
    struct tree_ticket ticket = {
        .address = known_by_host[parent->host].address,
        .hello = {.host = member->host, .parent_epoch = parent->epoch, .epoch = member->epoch}};
    tree_ticket_sign(&ticket, front.agents[parent->host].bootstrap.downward_key);
    struct tree_piece *piece = tree_piece_create(sizeof ticket);
    memcpy(piece->bytes, &ticket, sizeof ticket);
    return piece;
}

static void on_route_changed(UNUSED struct tree_root *caller, uint32_t host)
{
    policy_on_route_changed(&front.job, host, clock_now());
}

static void on_heard(UNUSED struct tree_root *caller, uint32_t host)
{
    policy_on_host_heard(&front.job, host, clock_now());
}

static bool is_probed(uint32_t host)
{
    return root.members[host].is_probed;
}

static void on_port_closed(uint32_t host)
{
    tree_root_on_port_closed(&root, host);
}

static void probe_port(UNUSED struct tree_root *caller, uint32_t host)
{
    static const struct port_probe_handlers probe_handlers = {is_probed, on_port_closed};
    port_probe_start(host, &known_by_host[host].address, &probe_handlers);
}

static void on_attached(UNUSED struct tree_root *caller, uint32_t host, bool is_first)
{
    const struct agent_handle *relay = agent_tree_relay_of(&front.agents[host]);
    event_log_write(NULL, "attach", "{s:o, s:o}", "host", event_log_text(front.agents[host].host->name),
                    "relay", relay ? event_log_text(relay->host->name) : json_null());
    if (is_first)
        handlers.on_joined(&front.agents[host]);
}

static void deliver(UNUSED struct tree_root *caller, uint32_t host, const char *bytes, size_t count)
{
    struct agent_message message;
    if (tree_link_unwrap(bytes, count, &message))
        handlers.on_message(&front.agents[host], &message, bytes + sizeof message, count - sizeof message);
    else
        handlers.on_lost(&front.agents[host], "sent a message that is not an agent's");
}

static void on_lost(UNUSED struct tree_root *caller, uint32_t host)
{
    handlers.on_lost(&front.agents[host], "lost its agent");
}

void agent_tree_create(uint32_t host_limit)
{
    static const struct tree_root_driver driver = {.send = send_frame,
                                                   .close = close_link,
                                                   .make_ticket = make_ticket,
                                                   .route_changed = on_route_changed,
                                                   .heard = on_heard,
                                                   .probe_port = probe_port,
                                                   .attached = on_attached,
                                                   .deliver = deliver,
                                                   .lost = on_lost};
    tree_root_create(&root, &driver, host_limit, (uint32_t)settings.agent_fan_out, settings.failure_timeout);
    known_by_host = memory_zeroed(host_limit, sizeof *known_by_host);
}

static void on_root_timer(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    tree_root_tick(&root, clock_now());
}

static void arm_root_timer(UNUSED struct ev_loop *loop, UNUSED ev_prepare *watcher, UNUSED int events)
{
    static struct deadline_timer timer;
    deadline_timer_set(&timer, on_root_timer, root.deadline);
}

void agent_tree_watch(struct agent_tree_handlers given)
{
    static ev_prepare watcher;
    handlers = given;
    ev_prepare_init(&watcher, arm_root_timer);
    ev_prepare_start(EV_DEFAULT, &watcher);
}

void agent_tree_expect(struct agent_handle *agent)
{
    struct known_agent *known = &known_by_host[agent->index];
    if (known->hh.tbl)
        HASH_DEL(known_by_id, known);
    memcpy(known->id, agent->bootstrap.token, sizeof known->id);
    HASH_ADD(hh, known_by_id, id, sizeof known->id, known);
}

bool agent_tree_has_heard_of(const struct agent_handle *agent)
{
    return root.members[agent->index].epoch > 0;
}

static void on_frame(struct tree_link *link, const struct tree_frame *frame)
{
    tree_root_on_frame(&root, link, frame, clock_now());
}

static void on_link_failed(struct tree_link *link, enum tree_link_failure failure)
{
    tree_root_on_link_failed(&root, link->host, failure == TREE_LINK_CLOSED, clock_now());
}

bool agent_tree_on_hello(int descriptor, const uint8_t *token)
{
    static const struct tree_link_handlers link_handlers = {.on_frame = on_frame,
                                                            .on_failed = on_link_failed};
    struct tree_hello hello;
    struct known_agent *known;
    memcpy(&hello, token, sizeof hello);
    HASH_FIND(hh, known_by_id, hello.agent_id, sizeof hello.agent_id, known);
    if (!known)
        return false;
    uint32_t host = (uint32_t)(known - known_by_host);
    struct message_stream_keys keys;
    union socket_address peer;
    if (!tree_ticket_check(&hello, front.agents[host].bootstrap.upward_key, &keys) ||
        hello.epoch <= root.members[host].epoch ||
        getpeername(descriptor, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return false;
    struct in6_addr ip = socket_address_ip(&peer);
    known->address = socket_address_of(&ip, (uint16_t)hello.port);
    struct tree_link *link = tree_link_accept(descriptor, &keys, &link_handlers);
    link->host = host;
    tree_root_on_request(&root, link, host, hello.epoch);
    return true;
}

void agent_tree_send(const struct agent_handle *agent, struct agent_message message, const void *payload,
                     size_t bytes)
{
    tree_root_send(&root, agent->index, tree_link_wrap(&message, payload, bytes));
}

void agent_tree_broadcast(struct agent_message message, const void *payload, size_t bytes)
{
    tree_root_broadcast(&root, tree_link_wrap(&message, payload, bytes));
}

void agent_tree_flush(int milliseconds)
{
    for (const struct tree_member *child = root.self.children; child; child = child->next) {
        struct tree_link *link = child->link;
        message_stream_flush(&link->stream, milliseconds);
    }
}

void agent_tree_remove(const struct agent_handle *agent)
{
    tree_root_remove(&root, agent->index);
}

const struct agent_handle *agent_tree_relay_of(const struct agent_handle *agent)
{
    const struct tree_member *relay = tree_root_relay_of(&root, agent->index);
    return relay ? &front.agents[relay->host] : NULL;
}

static void await_closing(int descriptor, int64_t deadline)
{
    char unwanted[4096];
    for (int64_t left; (left = deadline - clock_now()) > 0;) {
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, (int)(left / MILLISECOND)) == 0 ||
            recv(descriptor, unwanted, sizeof unwanted, MSG_DONTWAIT) <= 0)
            return;
    }
}

void agent_tree_end(int64_t deadline)
{
    tree_root_end(&root);
    agent_tree_flush(0);
    for (const struct tree_member *child = root.self.children; child; child = child->next) {
        struct tree_link *link = child->link;
        await_closing(link->stream.reader.fd, deadline);
        message_stream_close(&link->stream);
    }
}
