#include "launcher/tree/tree_root.h"

#include "base/clock.h"
#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    /* Then the host may be unable to reach any other, and the root takes it itself. */
    MAX_FAILED_JOINS = 3,
    /* Then the hosts that it waits for may be dead, and it gets a parent that is full. */
    MAX_WAITS = 25,
    SWEEPS_PER_RETURN_TIMEOUT = 2,
};
/* A host whose link is reset has a failure timeout to ask for a place, within these bounds. */
#define MIN_RETURN_TIMEOUT SECOND
#define MAX_RETURN_TIMEOUT (10 * SECOND)

void tree_root_create(struct tree_root *root, const struct tree_root_driver *driver, uint32_t host_limit,
                      uint32_t fan_out, int64_t failure_timeout)
{
    int64_t return_timeout = MIN(MAX(failure_timeout, MIN_RETURN_TIMEOUT), MAX_RETURN_TIMEOUT);
    *root = (struct tree_root){.driver = driver,
                               .fan_out = fan_out,
                               .return_timeout = return_timeout,
                               .members = memory_zeroed(host_limit, sizeof *root->members),
                               .host_limit = host_limit};
    for (uint32_t host = 0; host < host_limit; host++)
        root->members[host] = (struct tree_member){.host = host, .return_deadline = NEVER};
}

void tree_root_destroy(struct tree_root *root)
{
    for (uint32_t host = 0; host < root->host_limit; host++) {
        tree_log_clear(&root->members[host].log);
        tree_inbox_clear(&root->members[host].inbox);
    }
    tree_log_clear(&root->broadcasts);
    free(root->members);
}

static void *link_towards(const struct tree_member *member)
{
    while (!member->link)
        member = member->parent;
    return member->link;
}

static struct tree_header header_for(const struct tree_member *member, enum tree_frame_type type)
{
    return (struct tree_header){.type = type, .host = member->host, .epoch = member->epoch};
}

static void send_order(struct tree_root *root, const struct tree_member *member, enum tree_frame_type type)
{
    root->driver->send(root, link_towards(member), &(struct tree_frame){.header = header_for(member, type)});
}

/* The entry may be NULL. */
static void send_with_ack(struct tree_root *root, struct tree_member *member, enum tree_frame_type type,
                          const struct tree_log_entry *entry)
{
    struct tree_frame frame = {.header = header_for(member, type)};
    frame.header.acknowledged = tree_inbox_acknowledge(&member->inbox);
    if (entry)
        frame = tree_log_frame(entry, frame.header);
    root->driver->send(root, link_towards(member), &frame);
}

static void place(struct tree_member *member, struct tree_member *parent)
{
    member->state = TREE_MEMBER_PLACED;
    member->parent = parent;
    member->subtree_size = 1;
    DL_APPEND(parent->children, member);
    parent->child_count++;
    for (struct tree_member *above = parent; above; above = above->parent)
        above->subtree_size++;
}

static void forget_places(struct tree_root *root, struct tree_member *member)
{
    for (struct tree_member *child = member->children; child; child = child->next)
        forget_places(root, child);
    member->state = TREE_MEMBER_UNPLACED;
    member->parent = NULL;
    member->children = NULL;
    member->child_count = 0;
    member->link = NULL;
    root->driver->route_changed(root, member->host);
}

/* Takes its place from the member, and from all below it. Its link is closed before any later broadcast gets
 * there, so none of them can get one and miss an earlier message of its own. */
static void detach(struct tree_root *root, struct tree_member *member)
{
    struct tree_member *parent = member->parent;
    if (!parent)
        return;
    if (member->link)
        root->driver->close(root, member->link);
    else
        send_order(root, member, TREE_DROP);
    DL_DELETE(parent->children, member);
    parent->child_count--;
    for (struct tree_member *above = parent; above; above = above->parent)
        above->subtree_size -= member->subtree_size;
    forget_places(root, member);
}

/* Sends all that the member has not acknowledged, in the order in which it was first sent. */
static void replay(struct tree_root *root, struct tree_member *member)
{
    const struct tree_log_entry *own = member->log.entries, *shared = root->broadcasts.entries;
    while (shared && shared->sequence <= member->acknowledged)
        shared = shared->next;
    while (own || shared) {
        bool is_own_next = own && (!shared || own->sequence < shared->sequence);
        send_with_ack(root, member, TREE_DATA, is_own_next ? own : shared);
        if (is_own_next)
            own = own->next;
        else
            shared = shared->next;
    }
}

static void end_absence(struct tree_member *member)
{
    member->return_deadline = NEVER;
    member->absent_sweeps = 0;
    member->is_probed = false;
}

static void attach(struct tree_root *root, struct tree_member *member)
{
    end_absence(member);
    member->state = TREE_MEMBER_ATTACHED;
    member->is_suspect = false;
    member->failed_joins = member->waits = 0;
    send_with_ack(root, member, TREE_ACCEPT, NULL);
    bool is_first_time = !member->has_joined;
    member->has_joined = true;
    if (is_first_time)
        member->acknowledged = root->last_sequence;
    else
        replay(root, member);
    root->driver->attached(root, member->host, is_first_time);
}

/* Goes down the smallest subtrees until it finds room. Returns NULL if there will soon be some. */
static struct tree_member *choose_parent(struct tree_root *root, const struct tree_member *member)
{
    struct tree_member *parent = &root->self;
    while (parent->child_count >= root->fan_out && member->failed_joins < MAX_FAILED_JOINS) {
        struct tree_member *smallest = NULL, *child;
        bool is_one_joining = false;
        DL_FOREACH (parent->children, child) {
            is_one_joining = is_one_joining || child->state == TREE_MEMBER_PLACED;
            bool can_relay = child->state == TREE_MEMBER_ATTACHED && !child->is_suspect;
            if (can_relay && (!smallest || child->subtree_size < smallest->subtree_size))
                smallest = child;
        }
        if (!smallest)
            return is_one_joining && member->waits < MAX_WAITS ? NULL : parent;
        parent = smallest;
    }
    return parent;
}

static void answer_and_close(struct tree_root *root, void *link, const struct tree_member *member,
                             enum tree_frame_type type)
{
    struct tree_frame answer = {.header = header_for(member, type)};
    if (type == TREE_REDIRECT)
        answer.piece = root->driver->make_ticket(root, member);
    root->driver->send(root, link, &answer);
    root->driver->close(root, link);
    tree_piece_release(answer.piece);
}

/* The parent may be frozen, so it gets no other child until it has answered. */
static void leave_parent(struct tree_root *root, struct tree_member *member)
{
    struct tree_member *parent = member->parent;
    if (member->state == TREE_MEMBER_PLACED)
        member->failed_joins++;
    detach(root, member);
    if (parent && parent != &root->self && !parent->is_suspect) {
        parent->is_suspect = true;
        send_order(root, parent, TREE_PROBE);
    }
}

void tree_root_on_request(struct tree_root *root, void *link, uint32_t host, uint32_t epoch)
{
    assert(host < root->host_limit && epoch > root->members[host].epoch);
    struct tree_member *member = &root->members[host];
    leave_parent(root, member);
    member->epoch = epoch;
    end_absence(member);
    if (member->state == TREE_MEMBER_REMOVED) {
        answer_and_close(root, link, member, TREE_REFUSE);
        return;
    }
    root->driver->route_changed(root, host);
    struct tree_member *parent = choose_parent(root, member);
    if (!parent) {
        member->waits++;
        answer_and_close(root, link, member, TREE_WAIT);
        return;
    }
    place(member, parent);
    if (parent != &root->self) {
        answer_and_close(root, link, member, TREE_REDIRECT);
        return;
    }
    member->link = link;
    attach(root, member);
}

static bool is_due_messages(const struct tree_member *member)
{
    return member->has_joined && member->state != TREE_MEMBER_REMOVED;
}

static void trim_broadcasts(struct tree_root *root)
{
    uint64_t least = root->last_sequence;
    for (struct tree_member *member = root->members; member < root->members + root->host_limit; member++)
        if (is_due_messages(member) && member->acknowledged < least)
            least = member->acknowledged;
    tree_log_trim(&root->broadcasts, least);
    root->acks_since_trim = 0;
}

static void note_ack(struct tree_root *root, struct tree_member *member, uint64_t acknowledged)
{
    member->is_suspect = false;
    if (acknowledged <= member->acknowledged)
        return;
    member->acknowledged = acknowledged;
    tree_log_trim(&member->log, acknowledged);
    /* The search walks all members, so it is made once for as many acknowledgements. */
    if (++root->acks_since_trim >= root->self.subtree_size)
        trim_broadcasts(root);
}

static void receive(struct tree_root *root, struct tree_member *member, const struct tree_frame *frame)
{
    for (const struct tree_member *sender = member; sender != &root->self; sender = sender->parent)
        root->driver->heard(root, sender->host);
    note_ack(root, member, frame->header.acknowledged);
    struct byte_buffer message = tree_inbox_add(&member->inbox, frame);
    if (tree_inbox_owes_ack(&member->inbox))
        send_with_ack(root, member, TREE_ACK, NULL);
    if (message.length)
        root->driver->deliver(root, member->host, message.data, message.length);
    byte_buffer_clear(&message);
}

static void lose(struct tree_root *root, const struct tree_member *member)
{
    tree_root_remove(root, member->host);
    root->driver->lost(root, member->host);
}

static void probe(struct tree_root *root, struct tree_member *member)
{
    if (member->is_probed)
        return;
    member->is_probed = true;
    root->driver->probe_port(root, member->host);
}

/* A reset comes from a host whose agent has died with frames unread, but also from a firewall. */
void tree_root_on_link_failed(struct tree_root *root, uint32_t host, bool is_orderly, int64_t now)
{
    struct tree_member *member = &root->members[host];
    if (is_orderly) {
        lose(root, member);
        return;
    }
    detach(root, member);
    member->return_deadline = now + root->return_timeout;
    if (member->return_deadline < root->deadline)
        root->deadline = member->return_deadline;
    probe(root, member);
}

void tree_root_on_port_closed(struct tree_root *root, uint32_t host)
{
    if (root->members[host].is_probed)
        lose(root, &root->members[host]);
}

void tree_root_on_frame(struct tree_root *root, void *link, const struct tree_frame *frame, int64_t now)
{
    const struct tree_header *header = &frame->header;
    if (header->host >= root->host_limit)
        return;
    struct tree_member *member = &root->members[header->host];
    enum tree_member_state expected = header->type == TREE_JOINED ? TREE_MEMBER_PLACED : TREE_MEMBER_ATTACHED;
    if (header->epoch != member->epoch || member->state != expected) {
        struct tree_frame drop = {
            .header = {.type = TREE_DROP, .host = header->host, .epoch = header->epoch}};
        if (header->type == TREE_JOINED)
            root->driver->send(root, link, &drop);
    } else if (header->type == TREE_JOINED) {
        attach(root, member);
    } else if (header->type == TREE_CLOSED || header->type == TREE_BROKEN) {
        tree_root_on_link_failed(root, member->host, header->type == TREE_CLOSED, now);
    } else if (header->type == TREE_DATA || header->type == TREE_ACK) {
        receive(root, member, frame);
    }
}

/* Nobody reports the death of a host that has no parent, as when the two have died together. It may also be
 * waiting below one that is frozen, so it gets no deadline. */
static void probe_absent_members(struct tree_root *root)
{
    for (struct tree_member *member = root->members; member < root->members + root->host_limit; member++) {
        bool is_absent = member->state == TREE_MEMBER_UNPLACED || member->state == TREE_MEMBER_PLACED;
        if (member->epoch && is_absent && ++member->absent_sweeps > SWEEPS_PER_RETURN_TIMEOUT)
            probe(root, member);
    }
}

void tree_root_tick(struct tree_root *root, int64_t now)
{
    if (now < root->deadline)
        return;
    /* If the front end itself has been stopped, requests may be waiting for it. */
    bool is_late = now - root->deadline > root->return_timeout / 2;
    if (now >= root->next_sweep) {
        root->next_sweep = now + root->return_timeout / SWEEPS_PER_RETURN_TIMEOUT;
        probe_absent_members(root);
    }
    root->deadline = root->next_sweep;
    for (struct tree_member *member = root->members; member < root->members + root->host_limit; member++) {
        if (member->return_deadline <= now && is_late)
            member->return_deadline = now + root->return_timeout;
        if (member->return_deadline <= now)
            lose(root, member);
        else if (member->return_deadline < root->deadline)
            root->deadline = member->return_deadline;
    }
}

void tree_root_send(struct tree_root *root, uint32_t host, struct tree_message message)
{
    struct tree_member *member = &root->members[host];
    if (!is_due_messages(member))
        return;
    const struct tree_log_entry *entry = tree_log_append(&member->log, message, &root->last_sequence);
    for (; entry && member->state == TREE_MEMBER_ATTACHED; entry = entry->next)
        send_with_ack(root, member, TREE_DATA, entry);
}

static void send_to_children(struct tree_root *root, struct tree_frame frame)
{
    const struct tree_member *child;
    DL_FOREACH (root->self.children, child)
        root->driver->send(root, child->link, &frame);
}

void tree_root_broadcast(struct tree_root *root, struct tree_message message)
{
    const struct tree_log_entry *entry = tree_log_append(&root->broadcasts, message, &root->last_sequence);
    for (; entry; entry = entry->next)
        send_to_children(root, tree_log_frame(entry, (struct tree_header){.type = TREE_BROADCAST}));
    if (!root->self.children)
        trim_broadcasts(root);
}

void tree_root_remove(struct tree_root *root, uint32_t host)
{
    struct tree_member *member = &root->members[host];
    detach(root, member);
    member->state = TREE_MEMBER_REMOVED;
    end_absence(member);
    tree_log_clear(&member->log);
    tree_inbox_clear(&member->inbox);
}

void tree_root_end(struct tree_root *root)
{
    send_to_children(root, (struct tree_frame){.header.type = TREE_END});
}

const struct tree_member *tree_root_relay_of(const struct tree_root *root, uint32_t host)
{
    const struct tree_member *parent = root->members[host].parent;
    return parent == &root->self ? NULL : parent;
}
