#include "drivers.h"

#include "messages.h"
#include "network.h"

#include <string.h>

/* The nodes' driver. */

static uint32_t host_of(const struct tree_node *node)
{
    return (uint32_t)((const struct model_host *)node - sim.hosts);
}

static void *node_ask(struct tree_node *node, uint32_t epoch)
{
    return connect_to(host_of(node), ROOT, epoch, 0);
}

static void *node_join(struct tree_node *node, const struct tree_piece *ticket)
{
    uint32_t parent[2];
    memcpy(parent, ticket->bytes, sizeof parent);
    return connect_to(host_of(node), parent[0], node->epoch, parent[1]);
}

static void node_send(UNUSED struct tree_node *node, void *link, const struct tree_frame *frame)
{
    send_frame(link, frame);
}

static int64_t node_last_packet(UNUSED struct tree_node *node, void *link)
{
    return ((const struct link_end *)link)->last_packet;
}

static void node_close(UNUSED struct tree_node *node, void *link)
{
    close_end(link);
}

static void node_deliver(struct tree_node *node, struct byte_buffer message)
{
    struct model_host *model = &sim.hosts[host_of(node)];
    struct agent_message head;
    memcpy(&head, message.data, sizeof head);
    if (head.type == AGENT_INPUT) {
        require(model->got_count < model->due_count, "a message came that was not sent", host_of(node));
        check_message(message.data, message.length, model->due[model->got_count++], host_of(node));
    } else if (head.type == AGENT_PING) {
        head.type = AGENT_PING_ACK;
        tree_node_send(node, wrap(&head, false));
    }
    byte_buffer_clear(&message);
}

static void node_ended(struct tree_node *node)
{
    kill_host(host_of(node), TREE_LINK_BROKEN);
}

/* The root's driver. */

static void root_send(UNUSED struct tree_root *root, void *link, const struct tree_frame *frame)
{
    send_frame(link, frame);
}

static void root_close(UNUSED struct tree_root *root, void *link)
{
    close_end(link);
}

static struct tree_piece *root_make_ticket(UNUSED struct tree_root *root, const struct tree_member *member)
{
    uint32_t parent[2] = {member->parent->host, member->parent->epoch};
    struct tree_piece *ticket = tree_piece_create(sizeof parent);
    memcpy(ticket->bytes, parent, sizeof parent);
    return ticket;
}

static void root_route_changed(UNUSED struct tree_root *root, uint32_t host)
{
    policy_on_route_changed(&sim.job, host, sim.now);
}

static void root_heard(UNUSED struct tree_root *root, uint32_t host)
{
    policy_on_host_heard(&sim.job, host, sim.now);
}

static void root_probe_port(UNUSED struct tree_root *root, uint32_t host)
{
    sim.hosts[host].is_probed = sim.are_probes_answered || draw(2);
}

static void root_attached(UNUSED struct tree_root *root, uint32_t host, bool is_first_time)
{
    if (!is_first_time) {
        move_count++;
        return;
    }
    policy_on_agent_connected(&sim.job, host);
    policy_on_message(&sim.job, host, &(struct agent_message){.type = AGENT_READY}, NULL, 0, sim.now);
}

static void root_deliver(UNUSED struct tree_root *root, uint32_t host, const char *bytes, size_t count)
{
    struct agent_message head;
    memcpy(&head, bytes, sizeof head);
    if (head.type == AGENT_OUTPUT)
        check_message(bytes, count, sim.hosts[host].heard_count++, host);
    policy_on_message(&sim.job, host, &head, NULL, 0, sim.now);
}

static void root_lost(UNUSED struct tree_root *root, uint32_t host)
{
    policy_on_host_lost(&sim.job, host, "lost its agent", sim.now);
}

/* The policy's driver. */

static void job_send(UNUSED struct job *job, const struct host *host, struct agent_message message,
                     UNUSED const void *payload, UNUSED size_t bytes)
{
    tree_root_send(&sim.root, host->index, wrap(&message, false));
}

static void job_broadcast(UNUSED struct job *job, struct agent_message message, UNUSED const void *payload,
                          UNUSED size_t bytes)
{
    tree_root_broadcast(&sim.root, wrap(&message, false));
}

static const struct host *job_relay_of(const struct job *job, const struct host *host)
{
    const struct tree_member *relay = tree_root_relay_of(&sim.root, host->index);
    return relay ? &job->hosts[relay->host] : NULL;
}

static void job_drop_host(UNUSED struct job *job, const struct host *host)
{
    require(sim.hosts[host->index].is_victim, "a live host was given up", host->index);
    sim.hosts[host->index].given_up_at = sim.now;
    tree_root_remove(&sim.root, host->index);
    loss_count++;
}

static void job_ignore_line(UNUSED struct job *job, UNUSED const char *line)
{
}
static void job_ignore_event(UNUSED struct job *job, UNUSED const struct job_event *event)
{
}
static void job_ignore(UNUSED struct job *job)
{
}

static void job_give_zeros(UNUSED struct job *job, void *bytes, size_t count)
{
    memset(bytes, 0, count);
}

const struct tree_node_driver node_driver = {node_ask,   node_join,    node_send, node_last_packet,
                                             node_close, node_deliver, node_ended};

const struct tree_root_driver root_driver = {root_send,          root_close,   root_make_ticket,
                                             root_route_changed, root_heard,   root_probe_port,
                                             root_attached,      root_deliver, root_lost};

const struct job_driver job_driver = {.send = job_send,
                                      .broadcast = job_broadcast,
                                      .relay_of = job_relay_of,
                                      .drop_host = job_drop_host,
                                      .print = job_ignore_line,
                                      .log = job_ignore_event,
                                      .random_bytes = job_give_zeros,
                                      .launched = job_ignore};
