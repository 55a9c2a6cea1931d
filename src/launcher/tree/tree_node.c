#include "launcher/tree/tree_node.h"

#include "base/clock.h"
#include "base/hash_table.h"
#include "base/memory.h"
#include "launcher/common/agent_protocol.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum {
    CHECKS_PER_TIMEOUT = 10,
    DRIFT_DIVISOR = 500, /* two clocks part by at most this fraction of the time */
    /* Then what listens on the root's port does not know this agent. */
    MAX_UNANSWERED_REQUESTS = 5,
};
#define REQUEST_PAUSE (20 * MILLISECOND)
/* A process that runs has answered a hello by then. */
#define ANSWER_TIME (250 * MILLISECOND)
/* TCP may hold an acknowledgement back for a part of this. */
#define MIN_PATIENCE (200 * MILLISECOND)

struct tree_child {
    void *link;
    uint32_t host;
    uint32_t epoch;
    struct tree_child *prev, *next;
};

/* It stays when its child has gone, so that no ticket is accepted twice. */
struct tree_route {
    uint32_t host;
    uint32_t epoch;
    struct tree_child *child; /* through which the host has joined, or NULL */
    UT_hash_handle hh;
};

static int64_t check_period(const struct tree_node *node)
{
    return node->failure_timeout / CHECKS_PER_TIMEOUT + 1;
}

/* For how long a parent may be silent. The rest of the failure timeout is left for finding another. */
static int64_t patience(const struct tree_node *node)
{
    return node->failure_timeout / 2 > MIN_PATIENCE ? node->failure_timeout / 2 : MIN_PATIENCE;
}

static void note_contact(struct tree_node *node, int64_t time)
{
    if (time > node->last_contact)
        node->last_contact = time;
    if (time > node->root_silent_since)
        node->root_silent_since = time;
}

/* The first packets of a new uplink renew no lease, since the root's answer may be a refusal that never
 * arrives. */
static void note_contact_by_uplink(struct tree_node *node, int64_t time)
{
    if (node->state == TREE_NODE_ATTACHED || time >= node->uplink_opened_at + ANSWER_TIME)
        note_contact(node, time);
}

static struct tree_route *find_route(const struct tree_node *node, uint32_t host)
{
    struct tree_route *route;
    HASH_FIND(hh, node->routes, &host, sizeof host, route);
    return route;
}

static bool is_new_epoch(const struct tree_node *node, uint32_t host, uint32_t epoch)
{
    const struct tree_route *route = find_route(node, host);
    return !route || epoch > route->epoch;
}

static void remove_child(struct tree_node *node, struct tree_child *child)
{
    for (struct tree_route *route = node->routes; route; route = route->hh.next)
        if (route->child == child)
            route->child = NULL;
    node->driver->close(node, child->link);
    DL_DELETE(node->children, child);
    free(child);
}

static void relay_down(struct tree_node *node, const struct tree_frame *frame)
{
    const struct tree_header *header = &frame->header;
    const struct tree_route *route = find_route(node, header->host);
    if (!route || !route->child || route->epoch != header->epoch)
        return;
    if (header->type == TREE_DROP && route->child->host == header->host)
        remove_child(node, route->child);
    else
        node->driver->send(node, route->child->link, frame);
}

static void set_route(struct tree_node *node, uint32_t host, uint32_t epoch, struct tree_child *child)
{
    struct tree_route *route = find_route(node, host);
    if (!route) {
        route = memory_zeroed(1, sizeof *route);
        route->host = host;
        HASH_ADD(hh, node->routes, host, sizeof route->host, route);
    }
    /* The root's own order for the old link may be on its way still, and would find no route. */
    relay_down(node,
               &(struct tree_frame){.header = {.type = TREE_DROP, .host = host, .epoch = route->epoch}});
    route->epoch = epoch;
    route->child = child;
}

static void remove_children(struct tree_node *node)
{
    struct tree_child *child, *next;
    DL_FOREACH_SAFE (node->children, child, next)
        remove_child(node, child);
}

static void close_link(struct tree_node *node, void **link)
{
    if (*link)
        node->driver->close(node, *link);
    *link = NULL;
}

static void end(struct tree_node *node)
{
    node->state = TREE_NODE_ENDED;
    remove_children(node);
    close_link(node, &node->uplink);
    close_link(node, &node->former_uplink);
    node->driver->ended(node);
}

/* Frames for the children may have been lost with the uplink, so each of them has to ask for itself. */
static void ask(struct tree_node *node, int64_t now)
{
    remove_children(node);
    node->state = TREE_NODE_ASKING;
    node->is_uplink_to_root = true;
    node->uplink_opened_at = now;
    node->uplink = node->driver->ask(node, ++node->epoch);
}

static void pause_asking(struct tree_node *node, int64_t now)
{
    close_link(node, &node->uplink);
    node->state = TREE_NODE_PAUSED;
    node->next_request = now + REQUEST_PAUSE;
}

void tree_node_create(struct tree_node *node, const struct tree_node_driver *driver, int64_t failure_timeout,
                      int64_t now)
{
    *node = (struct tree_node){.driver = driver, .failure_timeout = failure_timeout};
    note_contact(node, now);
    node->next_check = failure_timeout == NEVER ? NEVER : now + check_period(node);
    ask(node, now);
}

void tree_node_destroy(struct tree_node *node)
{
    struct tree_child *child, *next_child;
    DL_FOREACH_SAFE (node->children, child, next_child)
        free(child);
    HASH_DESTROY_ALL(node->routes, free);
    tree_log_clear(&node->log);
    tree_inbox_clear(&node->inbox);
}

/* A TREE_ACK if the entry is NULL. */
static void send_to_root(struct tree_node *node, const struct tree_log_entry *entry)
{
    struct tree_frame frame = {.header = {.type = entry ? TREE_DATA : TREE_ACK,
                                          .host = node->host,
                                          .epoch = node->epoch,
                                          .acknowledged = tree_inbox_acknowledge(&node->inbox)}};
    if (entry)
        frame = tree_log_frame(entry, frame.header);
    node->driver->send(node, node->uplink, &frame);
}

static void report_child(struct tree_node *node, const struct tree_child *child, enum tree_frame_type type)
{
    struct tree_frame frame = {.header = {.type = type, .host = child->host, .epoch = child->epoch}};
    node->driver->send(node, node->uplink, &frame);
}

static void send_to_children(struct tree_node *node, const struct tree_frame *frame)
{
    const struct tree_child *child;
    DL_FOREACH (node->children, child)
        node->driver->send(node, child->link, frame);
}

static struct tree_frame make_heartbeat(const struct tree_node *node, int64_t now)
{
    return (struct tree_frame){
        .header = {.type = TREE_HEARTBEAT, .sent_at = now, .last_contact = node->last_contact}};
}

static void send_heartbeats(struct tree_node *node, int64_t now)
{
    struct tree_frame heartbeat = make_heartbeat(node, now);
    send_to_children(node, &heartbeat);
}

/* A heartbeat may be read long after it was sent, and must then renew the lease by no more than it would have
 * at once. So the parent's clock is known from the one that was quickest. The first is sent as this node
 * joins. */
static void on_heartbeat(struct tree_node *node, const struct tree_header *header, int64_t now)
{
    if (node->last_heartbeat == NEVER)
        node->clock_offset = node->uplink_opened_at + ANSWER_TIME - header->sent_at;
    else
        node->clock_offset += (now - node->last_heartbeat) / DRIFT_DIVISOR;
    if (now - header->sent_at < node->clock_offset)
        node->clock_offset = now - header->sent_at;
    node->last_heartbeat = now;
    note_contact_by_uplink(node, header->last_contact + node->clock_offset);
    /* At once, or the news would age by a period at each level. */
    send_heartbeats(node, now);
    node->has_relayed_heartbeat = true;
}

static void watch_parent(struct tree_node *node, int64_t now)
{
    int64_t silence = now - (node->is_uplink_to_root ? node->root_silent_since : node->parent_silent_since);
    /* A parent that was slow to take this node has its clock misjudged, and its heartbeats then look old. */
    bool is_lease_half_over = now - node->root_silent_since >= agent_lease(node->failure_timeout) / 2;
    if (silence >= patience(node) || is_lease_half_over) {
        node->former_uplink = node->uplink;
        ask(node, now);
    } else if (node->is_uplink_to_root && silence >= patience(node) / 2) {
        send_to_root(node, NULL); /* for its kernel to acknowledge */
    }
}

static int64_t excuse(int64_t time, int64_t lateness, int64_t now)
{
    return time + lateness < now ? time + lateness : now;
}

static void check(struct tree_node *node, int64_t now)
{
    int64_t lateness = now - node->next_check;
    if (lateness > check_period(node)) {
        node->root_silent_since = excuse(node->root_silent_since, lateness, now);
        node->parent_silent_since = excuse(node->parent_silent_since, lateness, now);
    }
    node->next_check = now + check_period(node);
    if (node->uplink && node->is_uplink_to_root)
        note_contact_by_uplink(node, node->driver->last_packet(node, node->uplink));
    if (now - node->root_silent_since >= agent_lease(node->failure_timeout)) {
        end(node);
        return;
    }
    if (node->state == TREE_NODE_JOINING || node->state == TREE_NODE_ATTACHED)
        watch_parent(node, now);
    if (!node->has_relayed_heartbeat)
        send_heartbeats(node, now);
    node->has_relayed_heartbeat = false;
}

int64_t tree_node_deadline(const struct tree_node *node)
{
    if (node->state == TREE_NODE_ENDED)
        return NEVER;
    bool asks_first = node->state == TREE_NODE_PAUSED && node->next_request < node->next_check;
    return asks_first ? node->next_request : node->next_check;
}

void tree_node_tick(struct tree_node *node, int64_t now)
{
    if (node->state != TREE_NODE_ENDED && now >= node->next_check)
        check(node, now);
    if (node->state == TREE_NODE_PAUSED && now >= node->next_request)
        ask(node, now);
}

/* A child can be here before this node has read its own TREE_ACCEPT. */
void tree_node_on_child(struct tree_node *node, void *link, uint32_t host, uint32_t epoch,
                        uint32_t parent_epoch, int64_t now)
{
    bool has_place = node->uplink && node->state != TREE_NODE_ENDING && parent_epoch == node->epoch;
    if (!has_place || !is_new_epoch(node, host, epoch)) {
        node->driver->close(node, link);
        return;
    }
    struct tree_child *child = memory_allocate(sizeof *child);
    *child = (struct tree_child){.link = link, .host = host, .epoch = epoch};
    DL_APPEND(node->children, child);
    set_route(node, host, epoch, child);
    report_child(node, child, TREE_JOINED);
    struct tree_frame heartbeat = make_heartbeat(node, now);
    node->driver->send(node, link, &heartbeat);
}

static void on_answer(struct tree_node *node, const struct tree_frame *frame, int64_t now)
{
    node->host = frame->header.host;
    node->unanswered_requests = 0;
    node->parent_silent_since = now;
    if (frame->header.type != TREE_REFUSE)
        note_contact(node, node->driver->last_packet(node, node->uplink));
    close_link(node, &node->former_uplink);
    if (frame->header.type == TREE_ACCEPT) {
        node->state = TREE_NODE_JOINING;
    } else if (frame->header.type == TREE_WAIT) {
        pause_asking(node, now);
    } else if (frame->header.type == TREE_REDIRECT && frame->piece) {
        close_link(node, &node->uplink);
        node->state = TREE_NODE_JOINING;
        node->is_uplink_to_root = false;
        node->uplink_opened_at = now;
        node->last_heartbeat = NEVER;
        node->uplink = node->driver->join(node, frame->piece);
    } else {
        end(node);
    }
}

static void on_accept(struct tree_node *node, const struct tree_header *header)
{
    node->state = TREE_NODE_ATTACHED;
    tree_log_trim(&node->log, header->acknowledged);
    for (const struct tree_log_entry *entry = node->log.entries; entry; entry = entry->next)
        send_to_root(node, entry);
}

static void receive(struct tree_node *node, const struct tree_frame *frame)
{
    tree_log_trim(&node->log, frame->header.acknowledged);
    struct byte_buffer message = tree_inbox_add(&node->inbox, frame);
    if (frame->header.type == TREE_PROBE || tree_inbox_owes_ack(&node->inbox))
        send_to_root(node, NULL);
    if (message.length)
        node->driver->deliver(node, message);
}

static void on_frame_from_parent(struct tree_node *node, const struct tree_frame *frame, int64_t now)
{
    const struct tree_header *header = &frame->header;
    node->parent_silent_since = now;
    if (header->type == TREE_HEARTBEAT) {
        on_heartbeat(node, header, now);
    } else if (header->type == TREE_END) {
        send_to_children(node, frame);
        node->state = TREE_NODE_ENDING;
    } else if (header->type == TREE_BROADCAST) {
        send_to_children(node, frame);
        /* Before that, earlier messages may be missing. The replay has this one too. */
        if (node->state == TREE_NODE_ATTACHED)
            receive(node, frame);
    } else if (header->host != node->host) {
        relay_down(node, frame);
    } else if (header->epoch == node->epoch && header->type == TREE_ACCEPT) {
        on_accept(node, header);
    } else if (header->epoch == node->epoch && node->state == TREE_NODE_ATTACHED) {
        receive(node, frame);
    }
}

static struct tree_child *find_child(const struct tree_node *node, const void *link)
{
    struct tree_child *child;
    DL_SEARCH_SCALAR(node->children, child, link, link);
    return child;
}

static void relay_up(struct tree_node *node, struct tree_child *child, const struct tree_frame *frame)
{
    const struct tree_header *header = &frame->header;
    if (header->type == TREE_JOINED && is_new_epoch(node, header->host, header->epoch))
        set_route(node, header->host, header->epoch, child);
    node->driver->send(node, node->uplink, frame);
}

static void end_if_childless(struct tree_node *node)
{
    if (node->state == TREE_NODE_ENDING && !node->children)
        end(node);
}

void tree_node_on_frame(struct tree_node *node, void *link, const struct tree_frame *frame, int64_t now)
{
    if (node->state == TREE_NODE_ENDING || link == node->former_uplink)
        return;
    if (link != node->uplink) {
        relay_up(node, find_child(node, link), frame);
        return;
    }
    bool is_answer = node->state == TREE_NODE_ASKING;
    if (is_answer)
        on_answer(node, frame, now);
    if (!is_answer || frame->header.type == TREE_ACCEPT)
        on_frame_from_parent(node, frame, now);
    end_if_childless(node);
}

static void on_uplink_failed(struct tree_node *node, enum tree_link_failure failure, int64_t now)
{
    close_link(node, &node->uplink);
    if (node->state == TREE_NODE_JOINING || node->state == TREE_NODE_ATTACHED) {
        ask(node, now);
        return;
    }
    if (failure == TREE_LINK_CLOSED)
        node->unanswered_requests++;
    bool is_root_gone = failure == TREE_LINK_REFUSED || node->unanswered_requests >= MAX_UNANSWERED_REQUESTS;
    if (node->state == TREE_NODE_ENDING || is_root_gone) {
        end(node);
        return;
    }
    remove_children(node);
    pause_asking(node, now);
}

void tree_node_on_link_failed(struct tree_node *node, void *link, enum tree_link_failure failure, int64_t now)
{
    if (link == node->former_uplink) {
        close_link(node, &node->former_uplink);
    } else if (link == node->uplink) {
        on_uplink_failed(node, failure, now);
    } else {
        struct tree_child *child = find_child(node, link);
        if (node->state != TREE_NODE_ENDING)
            report_child(node, child, failure == TREE_LINK_CLOSED ? TREE_CLOSED : TREE_BROKEN);
        remove_child(node, child);
        end_if_childless(node);
    }
}

void tree_node_send(struct tree_node *node, struct tree_message message)
{
    if (node->state == TREE_NODE_ENDED)
        return;
    const struct tree_log_entry *entry = tree_log_append(&node->log, message, &node->last_sequence);
    for (; entry && node->state == TREE_NODE_ATTACHED; entry = entry->next)
        send_to_root(node, entry);
}
