/* The real root, nodes and policy of the tree of agents, on a model of TCP. Seeded messages flow both ways
 * while hosts die, freeze and are cut off, links are reset, and the front end is slow or stopped. Then all is
 * calm, and the job ends.
 *
 * The argument is the number of seeds. A failure prints its seed. */
#include "launcher/policy/policy.h"
#include "launcher/tree/tree_node.h"
#include "launcher/tree/tree_root.h"

#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

enum { MAX_HOSTS = 24, ROOT = MAX_HOSTS, MAX_MESSAGES = 4096, MAX_FAULTS = 4, DEFAULT_SEEDS = 200 };
#define TIMEOUT SECOND
#define STEP (5 * MILLISECOND)
#define FAULT_PERIOD (2 * SECOND)
#define CALM_PERIOD (12 * SECOND)

struct packet {
    enum { PACKET_HELLO, PACKET_FRAME, PACKET_FAILURE } kind;
    int64_t arrival;
    bool has_arrived;
    struct tree_frame frame; /* a hello has its epoch here, and its parent's as the sequence */
    enum tree_link_failure failure;
    struct packet *prev, *next;
};

struct link_end {
    uint32_t owner;
    bool is_open;
    bool is_accepted; /* its owner knows of it */
    int64_t last_packet;
    struct link_end *other;
    struct packet *packets;
    struct link_end *next;
};

struct model_host {
    struct tree_node node;
    bool is_dead;
    bool is_probed;
    bool is_victim; /* it may be given up */
    int64_t frozen_until;
    int64_t given_up_at;
    uint32_t due[MAX_MESSAGES]; /* the numbers of the messages that were sent to it */
    uint32_t due_count, got_count;
    uint32_t sent_count, heard_count;
};

static struct simulation {
    unsigned seed;
    unsigned short random[3];
    int64_t now;
    uint32_t host_count;
    uint32_t message_count;
    bool was_root_stopped;
    bool are_probes_answered; /* always, and not only at random */
    int64_t root_slow_until;  /* it reads so slowly that frames queue up on its links */
    struct model_host hosts[MAX_HOSTS + 1];
    int64_t cut_until[MAX_HOSTS + 1][MAX_HOSTS + 1];
    struct link_end *ends;
    struct tree_root root;
    struct job job;
    struct host_list list;
    struct launch_plan plan;
} sim;
static unsigned move_count, loss_count; /* over all seeds */

static void require(bool holds, const char *failure, uint32_t host)
{
    if (holds)
        return;
    printf("seed %u, host %u, at %.3f s: %s\n", sim.seed, host, (double)sim.now / SECOND, failure);
    exit(EXIT_FAILURE);
}

static uint32_t draw(uint32_t limit)
{
    return (uint32_t)nrand48(sim.random) % limit;
}

static int64_t draw_time(int64_t limit)
{
    return draw((uint32_t)(limit / MILLISECOND)) * MILLISECOND;
}

/* The network. */

static bool is_cut(const struct link_end *end)
{
    return sim.now < sim.cut_until[end->owner][end->other->owner];
}

static void cut(uint32_t one, uint32_t other, int64_t until)
{
    if (until > sim.cut_until[one][other])
        sim.cut_until[one][other] = sim.cut_until[other][one] = until;
}

static void post(struct link_end *to, struct packet packet)
{
    if (!to->is_open)
        return;
    packet.arrival = sim.now + draw_time(3 * STEP);
    tree_piece_hold(packet.frame.piece);
    struct packet *copy = memory_copy(&packet, sizeof packet);
    DL_APPEND(to->packets, copy);
}

static void drop_packets(struct link_end *end)
{
    struct packet *packet, *next;
    DL_FOREACH_SAFE (end->packets, packet, next) {
        tree_piece_release(packet->frame.piece);
        free(packet);
    }
    end->packets = NULL;
}

static void fail_other_end(struct link_end *end, enum tree_link_failure failure)
{
    end->is_open = false;
    drop_packets(end);
    post(end->other, (struct packet){.kind = PACKET_FAILURE, .failure = failure});
}

static struct link_end *connect_to(uint32_t from, uint32_t to, uint32_t epoch, uint32_t parent_epoch)
{
    struct link_end *ends = memory_zeroed(2, sizeof *ends);
    ends[0] =
        (struct link_end){from, .is_open = true, .is_accepted = true, .other = &ends[1], .next = &ends[1]};
    ends[1] = (struct link_end){to, .is_open = true, .other = &ends[0], .next = sim.ends};
    sim.ends = ends;
    post(&ends[1],
         (struct packet){.kind = PACKET_HELLO, .frame.header = {.epoch = epoch, .sequence = parent_epoch}});
    if (sim.hosts[to].is_dead)
        fail_other_end(&ends[1], TREE_LINK_REFUSED);
    return &ends[0];
}

static void send_frame(struct link_end *end, const struct tree_frame *frame)
{
    require(end->is_open, "a frame was sent on a closed link", end->owner);
    post(end->other, (struct packet){.kind = PACKET_FRAME, .frame = *frame});
}

static void close_end(struct link_end *end)
{
    require(end->is_open, "a link was closed twice", end->owner);
    fail_other_end(end, TREE_LINK_CLOSED);
}

static void kill_host(uint32_t host, enum tree_link_failure failure)
{
    sim.hosts[host].is_dead = true;
    for (struct link_end *end = sim.ends; end; end = end->next)
        if (end->owner == host && end->is_open)
            fail_other_end(end, failure);
}

static void hand_to_root(struct link_end *end, const struct packet *packet)
{
    uint32_t host = end->other->owner;
    if (packet->kind == PACKET_FRAME)
        tree_root_on_frame(&sim.root, end, &packet->frame, sim.now);
    else if (packet->kind == PACKET_FAILURE)
        tree_root_on_link_failed(&sim.root, host, packet->failure == TREE_LINK_CLOSED, sim.now);
    else if (packet->frame.header.epoch > sim.root.members[host].epoch)
        tree_root_on_request(&sim.root, end, host, packet->frame.header.epoch);
    else
        close_end(end);
}

static void hand_over(struct link_end *end, const struct packet *packet)
{
    struct tree_node *node = &sim.hosts[end->owner].node;
    const struct tree_header *header = &packet->frame.header;
    end->is_accepted = end->is_accepted || packet->kind == PACKET_HELLO;
    if (!end->is_accepted)
        close_end(end);
    else if (end->owner == ROOT)
        hand_to_root(end, packet);
    else if (packet->kind == PACKET_HELLO)
        tree_node_on_child(node, end, end->other->owner, header->epoch, (uint32_t)header->sequence, sim.now);
    else if (packet->kind == PACKET_FRAME)
        tree_node_on_frame(node, end, &packet->frame, sim.now);
    else
        tree_node_on_link_failed(node, end, packet->failure, sim.now);
}

static bool is_running(uint32_t host)
{
    return !sim.hosts[host].is_dead && sim.now >= sim.hosts[host].frozen_until;
}

/* The kernel of a host that is frozen still takes packets, and answers probes. */
static void deliver_packets(struct link_end *end)
{
    if (!is_cut(end)) {
        if (end->other->owner == ROOT && end->other->is_open)
            end->last_packet = sim.now;
        for (struct packet *packet = end->packets; packet && packet->arrival <= sim.now;
             packet = packet->next) {
            if (!packet->has_arrived)
                end->last_packet = sim.now;
            packet->has_arrived = true;
        }
    }
    bool is_slow = end->owner == ROOT && sim.now < sim.root_slow_until;
    for (int room = is_slow ? draw(20) == 0 : INT32_MAX; room > 0; room--) {
        if (!end->packets || !end->packets->has_arrived || !is_running(end->owner))
            return;
        struct packet *packet = end->packets;
        DL_DELETE(end->packets, packet);
        hand_over(end, packet);
        tree_piece_release(packet->frame.piece);
        free(packet);
    }
}

/* The messages. A few have several pieces. */

static size_t length_of(uint32_t number)
{
    return number % 29 == 0 ? number * 7919 % (3 * TREE_PIECE_BYTES) : number % 50;
}

static const char *text_of(uint32_t number)
{
    static char text[3 * TREE_PIECE_BYTES + MAX_MESSAGES];
    if (!text[1])
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (char)(i % 251);
    return text + number;
}

static struct tree_message wrap(const struct agent_message *head, bool has_text)
{
    uint32_t number = has_text ? (uint32_t)head->number : 0;
    return (struct tree_message){head, sizeof *head, text_of(number), length_of(number)};
}

static void check_message(const char *bytes, size_t count, uint32_t expected, uint32_t host)
{
    struct agent_message head;
    memcpy(&head, bytes, sizeof head);
    require((uint32_t)head.number == expected, "a message was lost, repeated or reordered", host);
    require(count == sizeof head + length_of(expected) &&
                memcmp(bytes + sizeof head, text_of(expected), length_of(expected)) == 0,
            "a message was damaged", host);
}

static void note_due(uint32_t host, uint32_t number)
{
    struct model_host *model = &sim.hosts[host];
    if (sim.root.members[host].has_joined)
        model->due[model->due_count++] = number;
}

static void send_some_messages(void)
{
    uint32_t host = draw(sim.host_count);
    struct model_host *model = &sim.hosts[host];
    if (is_running(host)) {
        struct agent_message up = {.type = AGENT_OUTPUT, .number = (int32_t)model->sent_count++};
        tree_node_send(&model->node, wrap(&up, true));
    }
    if (!is_running(ROOT))
        return;
    uint32_t number = sim.message_count++;
    struct agent_message down = {.type = AGENT_INPUT, .number = (int32_t)number};
    if (draw(3)) {
        note_due(host, number);
        tree_root_send(&sim.root, host, wrap(&down, true));
        return;
    }
    for (host = 0; host < sim.host_count; host++)
        note_due(host, number);
    tree_root_broadcast(&sim.root, wrap(&down, true));
}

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

/* The run. */

static void create(void)
{
    static const struct tree_node_driver node_driver = {node_ask,   node_join,    node_send, node_last_packet,
                                                        node_close, node_deliver, node_ended};
    static const struct tree_root_driver root_driver = {root_send,          root_close,   root_make_ticket,
                                                        root_route_changed, root_heard,   root_probe_port,
                                                        root_attached,      root_deliver, root_lost};
    static const struct job_driver job_driver = {.send = job_send,
                                                 .broadcast = job_broadcast,
                                                 .relay_of = job_relay_of,
                                                 .drop_host = job_drop_host,
                                                 .print = job_ignore_line,
                                                 .log = job_ignore_event,
                                                 .random_bytes = job_give_zeros,
                                                 .launched = job_ignore};
    sim.host_count = MAX_FAULTS + 1 + draw(MAX_HOSTS - MAX_FAULTS);
    char names[32];
    snprintf(names, sizeof names, "h[1-%u]", sim.host_count);
    free(host_list_add_names(&sim.list, names));
    launch_plan_add(&sim.plan)->count = sim.host_count;
    struct job_setup setup = {.hosts = &sim.list,
                              .plan = &sim.plan,
                              .on_failure = ON_FAILURE_CONTINUE,
                              .failure_timeout = TIMEOUT,
                              .launch_timeout = 10 * SECOND,
                              .time_limit = NEVER,
                              .driver = &job_driver};
    policy_create(&sim.job, &setup, sim.now);
    tree_root_create(&sim.root, &root_driver, sim.host_count, 1 + draw(4), TIMEOUT);
    for (uint32_t host = 0; host < sim.host_count; host++)
        tree_node_create(&sim.hosts[host].node, &node_driver, TIMEOUT, sim.now);
}

static void destroy(void)
{
    for (struct link_end *ends = sim.ends, *next; ends; ends = next) {
        next = ends[1].next;
        drop_packets(&ends[0]);
        drop_packets(&ends[1]);
        free(ends);
    }
    for (uint32_t host = 0; host < sim.host_count; host++)
        tree_node_destroy(&sim.hosts[host].node);
    tree_root_destroy(&sim.root);
    policy_destroy(&sim.job);
    host_list_clear(&sim.list);
    launch_plan_clear(&sim.plan);
}

static void take_step(void)
{
    sim.now += STEP;
    for (struct link_end *end = sim.ends; end; end = end->next)
        if (end->is_open)
            deliver_packets(end);
    for (uint32_t host = 0; host < sim.host_count; host++) {
        struct model_host *model = &sim.hosts[host];
        if (is_running(host) && sim.now >= tree_node_deadline(&model->node))
            tree_node_tick(&model->node, sim.now);
        if (model->is_probed && model->is_dead && is_running(ROOT))
            tree_root_on_port_closed(&sim.root, host);
        /* A front end that is stopped refuses no request, and a short cut delays a heartbeat. */
        bool must_expire = model->given_up_at && !model->is_dead && !sim.was_root_stopped;
        require(!must_expire || model->node.last_contact <= model->given_up_at + AGENT_LEASE_MARGIN,
                "a host that was given up has had its lease renewed", host);
    }
    if (is_running(ROOT)) {
        tree_root_tick(&sim.root, sim.now);
        policy_tick(&sim.job, sim.now);
    }
}

static void reset_uplink(uint32_t host)
{
    struct link_end *end = sim.hosts[host].node.uplink;
    if (!end || sim.hosts[host].is_dead)
        return;
    struct packet reset = {.kind = PACKET_FAILURE, .failure = TREE_LINK_BROKEN};
    drop_packets(end);
    drop_packets(end->other);
    post(end, reset);
    post(end->other, reset);
}

static void freeze(uint32_t host, int64_t until)
{
    if (until > sim.hosts[host].frozen_until)
        sim.hosts[host].frozen_until = until;
}

static void isolate(uint32_t host, int64_t until)
{
    for (uint32_t other = 0; other <= ROOT; other++)
        cut(host, other, until);
}

static void inject_lasting_fault(uint32_t host)
{
    uint32_t kind = draw(5);
    sim.hosts[host].is_victim = true;
    if (kind == 0)
        kill_host(host, draw(2) ? TREE_LINK_CLOSED : TREE_LINK_BROKEN);
    if (kind == 1 || kind == 4)
        freeze(host, sim.now + (draw(2) ? CALM_PERIOD / 2 : TIMEOUT + draw_time(2 * TIMEOUT)));
    if (kind == 2 || kind == 4)
        isolate(host, NEVER);
    if (kind == 3)
        cut(host, ROOT, NEVER);
    /* As if the ranks had found it silent, which shortens the wait. */
    sim.job.hosts[host].is_accused = draw(2);
}

static void inject_fault(void)
{
    uint32_t host = draw(sim.host_count), kind = draw(11);
    const struct tree_member *relay = tree_root_relay_of(&sim.root, host);
    if (kind < 5) {
        inject_lasting_fault(relay ? relay->host : host);
    } else if (kind == 5) {
        freeze(host, sim.now + draw_time(TIMEOUT / 4));
    } else if (kind == 6) {
        isolate(host, sim.now + draw_time(TIMEOUT / 4));
    } else if (kind == 7) {
        reset_uplink(host);
    } else if (kind == 8 && relay) {
        cut(host, relay->host, NEVER);
    } else if (kind == 9 && !sim.was_root_stopped) {
        sim.was_root_stopped = true;
        freeze(ROOT, sim.now + draw_time(4 * TIMEOUT));
    } else if (kind == 10) {
        sim.root_slow_until = sim.now + 5 * TIMEOUT;
    }
}

static void check_calm(void)
{
    for (uint32_t host = 0; host < sim.host_count; host++) {
        const struct model_host *model = &sim.hosts[host];
        require(model->is_dead == (model->given_up_at != 0), "only one side knows that the host is out",
                host);
        if (model->is_dead)
            continue;
        require(model->got_count == model->due_count, "a message for the host is missing", host);
        require(model->heard_count == model->sent_count, "a message from the host is missing", host);
    }
    const struct tree_log_entry *kept = sim.root.broadcasts.entries;
    require(!kept || sim.root.last_sequence - kept->sequence < 20, "old broadcasts are kept", ROOT);
    require(sim.root.self.child_count <= sim.root.fan_out + MAX_FAULTS, "the root has too many links", ROOT);
}

static void start_job(unsigned seed)
{
    sim =
        (struct simulation){.seed = seed, .random = {1, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    create();
    while (sim.job.stage == JOB_STARTING_AGENTS) {
        send_some_messages();
        take_step();
    }
    require(sim.root.self.child_count <= sim.root.fan_out, "the root begins with too many links", ROOT);
}

static void simulate(unsigned seed)
{
    start_job(seed);
    uint32_t faults_left = 1 + draw(MAX_FAULTS);
    uint32_t spacing = draw(2) ? 10 : 100; /* in steps */
    for (int64_t end = sim.now + FAULT_PERIOD; sim.now < end; take_step()) {
        send_some_messages();
        if (faults_left && draw(spacing) == 0) {
            faults_left--;
            inject_fault();
        }
    }
    for (int64_t end = sim.now + CALM_PERIOD; sim.now < end; take_step())
        if (end - sim.now > SECOND && draw(10) == 0)
            send_some_messages();
    check_calm();
    tree_root_end(&sim.root);
    for (uint32_t host = 0; host < sim.host_count; host++)
        sim.hosts[host].is_victim = true;
    sim.hosts[ROOT].frozen_until = NEVER;
    for (int64_t end = sim.now + SECOND; sim.now < end;)
        take_step();
    for (uint32_t host = 0; host < sim.host_count; host++)
        require(sim.hosts[host].is_dead, "a node has outlived the job", host);
    destroy();
}

static void run_for(int64_t duration)
{
    for (int64_t end = sim.now + duration; sim.now < end;)
        take_step();
}

/* One that is not the root's child. There are more hosts than the fan-out. */
static uint32_t find_relayed_host(void)
{
    uint32_t host = sim.host_count - 1;
    while (!tree_root_relay_of(&sim.root, host))
        host--;
    return host;
}

/* Nobody is left to report the host's closed link. Its silence would count only after three timeouts, and
 * never where there is no timeout. */
static void kill_a_host_with_its_relay(unsigned seed)
{
    start_job(seed);
    sim.are_probes_answered = true;
    uint32_t host = find_relayed_host(), relay = tree_root_relay_of(&sim.root, host)->host;
    sim.hosts[host].is_victim = sim.hosts[relay].is_victim = true;
    kill_host(relay, TREE_LINK_CLOSED);
    kill_host(host, TREE_LINK_CLOSED);
    run_for(2 * TIMEOUT);
    require(sim.hosts[host].given_up_at, "a host that died with its relay is still awaited", host);
    destroy();
}

/* The parent's first heartbeat is then sent long after the link was opened. */
static void suspend_the_job_while_a_host_joins(unsigned seed)
{
    start_job(seed);
    uint32_t host = find_relayed_host();
    reset_uplink(host);
    for (int steps = 0; steps < 20 && sim.hosts[host].node.state != TREE_NODE_JOINING; steps++)
        take_step();
    for (uint32_t each = 0; each <= ROOT; each++)
        freeze(each, sim.now + 5 * TIMEOUT);
    run_for(CALM_PERIOD);
    check_calm();
    destroy();
}

/* Rules: TREE-2, TREE-4, TREE-5, TREE-6, TREE-7, TREE-8, TREE-9, TREE-10, TREE-11 */
int main(int argc, char **argv)
{
    unsigned seeds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : DEFAULT_SEEDS;
    for (unsigned seed = 1; seed <= seeds; seed++)
        simulate(seed);
    for (unsigned seed = 1; seed <= 10; seed++) {
        kill_a_host_with_its_relay(seed);
        suspend_the_job_while_a_host_joins(seed);
    }
    printf("%u seeds passed, with %u hosts lost and %u moves\n", seeds, loss_count, move_count);
    return loss_count > 0 && move_count > loss_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
