#include "ft/protocol/gossip.h"

#include "base/hash_table.h"
#include "base/memory.h"

#include <utlist.h>

/* How long a former neighbor is still offered the log. It may be in the scope of a termination there. */
#define TEMPORARY_PEER_TIME (2 * SECOND)
enum { OVERLAY_RADIX = 4, FACT_KEY_BYTES = offsetof(struct fact, lifetime) };

struct gossip_peer {
    struct process_id peer;
    int64_t acked, sent; /* the numbers of facts */
    int64_t retry_at, pause;
    int64_t drop_at; /* NEVER for a neighbor */
    bool is_dropped;
    struct gossip_peer *next;
};

/* Whether it says that some processes have terminated, which a process that meets them later learns as it
 * does. */
static bool is_about_ended_processes(const struct fact *fact)
{
    return fact->kind == FACT_TERMINATED || (fact->kind == FACT_SCOPE && fact->world);
}

/* The authors of one revocation may name different failures. */
static struct fact key_of(struct fact fact)
{
    return fact.kind == FACT_REVOKE ? (struct fact){.kind = FACT_REVOKE, .world = fact.world} : fact;
}

bool gossip_log(struct node *node, struct fact fact)
{
    struct fact key = key_of(fact);
    struct gossip_entry *entry;
    HASH_FIND(hh, node->log, &key, FACT_KEY_BYTES, entry);
    if (entry)
        return false;
    entry = memory_allocate(sizeof *entry);
    *entry = (struct gossip_entry){.fact = fact, .key = key, .number = ++node->log_length, .expires = NEVER};
    if (fact.lifetime)
        entry->expires = node->now + fact.lifetime * MILLISECOND;
    else if (!is_about_ended_processes(&fact))
        node->first_lasting = node->first_lasting ? node->first_lasting : entry->number;
    else if (fact.world != node->setup.self.world && fact.origin.world != node->setup.self.world)
        entry->expires = node->now + node_news_lifetime(node); /* other worlds come without end */
    if (entry->expires < node->next_expiry)
        node->next_expiry = entry->expires;
    HASH_ADD(hh, node->log, key, FACT_KEY_BYTES, entry);
    return true;
}

static void drop_expired(struct node *node)
{
    struct gossip_entry *entry, *next;
    node->next_expiry = NEVER;
    HASH_ITER (hh, node->log, entry, next) {
        if (entry->expires <= node->now) {
            HASH_DEL(node->log, entry);
            free(entry);
        } else if (entry->expires < node->next_expiry) {
            node->next_expiry = entry->expires;
        }
    }
    /* Not once for each fact, since this walks the whole log. */
    if (node->next_expiry < node->now + SECOND)
        node->next_expiry = node->now + SECOND;
}

static struct gossip_peer *find_edge(const struct node *node, struct process_id peer)
{
    struct gossip_peer *edge = node->edges;
    while (edge && !process_id_equal(edge->peer, peer))
        edge = edge->next;
    return edge;
}

static void add_edge(struct node *node, struct process_id peer, int64_t drop_at)
{
    if (peer.rank == RANK_NONE || process_id_equal(peer, node->setup.self))
        return;
    struct gossip_peer *edge = find_edge(node, peer);
    if (!edge) {
        edge = memory_zeroed(1, sizeof *edge);
        const struct membership *membership = membership_find(node, peer.world);
        edge->peer = peer;
        edge->acked = edge->sent = membership ? membership->log_start : 0;
        LL_APPEND(node->edges, edge);
    }
    if (drop_at > edge->drop_at)
        edge->drop_at = drop_at;
}

void gossip_add_temporary_peer(struct node *node, struct process_id process)
{
    add_edge(node, process, node->now + TEMPORARY_PEER_TIME);
}

void gossip_drop_peer(struct node *node, struct process_id process)
{
    struct gossip_peer *edge = find_edge(node, process);
    if (edge)
        edge->is_dropped = true;
}

static uint32_t previous_live(const struct membership *own, uint32_t from, uint32_t size)
{
    uint32_t rank = rank_set_previous_outside(&own->terminated, from);
    return rank == RANK_NONE ? rank_set_previous_outside(&own->terminated, size - 1) : rank;
}

/* The live rank that is so far above another, or below it, or else the next beyond. */
static uint32_t neighbor_of(const struct node *node, uint32_t rank, uint64_t distance, bool above)
{
    uint32_t size = node->setup.size;
    return above ? membership_next_live(node->memberships, (uint32_t)((rank + distance) % size))
                 : previous_live(node->memberships, (uint32_t)((rank + size - distance) % size), size);
}

void gossip_choose_neighbors(struct node *node)
{
    const struct membership *own = node->memberships;
    uint32_t size = node->setup.size, rank = node_rank(node);
    for (struct gossip_peer *edge = node->edges; edge; edge = edge->next) {
        const struct membership *membership = membership_find(node, edge->peer.world);
        if (edge->drop_at == NEVER)
            edge->drop_at = node->now + TEMPORARY_PEER_TIME;
        if (!membership || !rank_set_contains(&membership->members, (uint32_t)edge->peer.rank) ||
            termination_is_failure(membership_termination_of(node, edge->peer))) {
            edge->is_dropped = true;
            edge->drop_at = 0;
        }
    }
    for (uint64_t distance = 1; distance < size; distance *= OVERLAY_RADIX) {
        add_edge(node, membership_member(own, neighbor_of(node, rank, distance, true)), NEVER);
        add_edge(node, membership_member(own, neighbor_of(node, rank, distance, false)), NEVER);
    }
    if (node->finalize_barrier == FINALIZE_BARRIER_WAITING)
        add_edge(node, membership_member(own, node->parent), NEVER);
    for (const struct membership *other = own->next; other; other = other->next)
        add_edge(node, membership_member(other, membership_next_live(other, rank)), NEVER);
}

bool gossip_is_all_forwarded(const struct node *node)
{
    return node->forwarded_length == node->log_length;
}

static bool is_acked(const struct node *node, const struct gossip_peer *edge)
{
    return edge->is_dropped || edge->acked == node->log_length;
}

static bool needs_facts(const struct node *node, const struct gossip_peer *edge)
{
    bool is_told_by_launcher = gossip_is_all_forwarded(node) && edge->peer.world == node->setup.self.world;
    return !is_acked(node, edge) && !is_told_by_launcher;
}

bool gossip_is_acked_by(const struct node *node, struct process_id neighbor)
{
    const struct gossip_peer *edge = find_edge(node, neighbor);
    return edge && is_acked(node, edge);
}

void gossip_on_ack(struct node *node, struct process_id neighbor, int64_t number)
{
    struct gossip_peer *edge = find_edge(node, neighbor);
    if (!edge || number <= edge->acked || number > node->log_length)
        return;
    edge->acked = number;
    edge->pause = 0;
}

static const struct gossip_entry *newest_entry(const struct node *node)
{
    return node->log ? ELMT_FROM_HH(node->log->hh.tbl, node->log->hh.tbl->tail) : NULL;
}

int64_t gossip_history_position(const struct node *node)
{
    const struct gossip_entry *newest = newest_entry(node);
    /* The ranges of a termination must stay together. */
    if (newest && newest->fact.kind == FACT_SCOPE && newest->fact.number > 0)
        return 0;
    return node->first_lasting ? node->first_lasting - 1 : node->log_length;
}

void gossip_skip_history(struct node *node, uint64_t world, int64_t position)
{
    membership_of(node, world)->log_start = position;
    for (struct gossip_peer *edge = node->edges; edge; edge = edge->next)
        if (edge->peer.world == world && edge->acked < position)
            edge->acked = edge->sent = position;
}

static const struct gossip_entry *first_after(const struct node *node, int64_t number)
{
    if (!node->log || node->log->number > number)
        return node->log;
    const struct gossip_entry *first = NULL;
    for (const struct gossip_entry *entry = newest_entry(node); entry && entry->number > number;
         entry = entry->hh.prev)
        first = entry;
    return first;
}

static void send_facts(struct node *node, struct gossip_peer *edge)
{
    const struct membership *membership = membership_find(node, edge->peer.world);
    bool parted = !membership || membership->is_disconnecting || !membership->members.total;
    struct datagram datagram = {.kind = DATAGRAM_FACTS,
                                .flags = (node->leaving ? DATAGRAM_LEAVING : 0) |
                                         (parted ? DATAGRAM_DISCONNECTING : 0),
                                .from = node->setup.self,
                                .to = edge->peer};
    const struct gossip_entry *entry = first_after(node, edge->acked);
    for (; entry && datagram.fact_count < DATAGRAM_FACT_LIMIT; entry = entry->hh.next) {
        struct fact fact = entry->fact;
        /* What is left of its life travels with it, so that it cannot go round for ever. */
        if (fact.lifetime && entry->expires - node->now < SECOND)
            continue;
        if (fact.lifetime)
            fact.lifetime = (uint32_t)((entry->expires - node->now) / MILLISECOND);
        datagram.facts[datagram.fact_count++] = fact;
    }
    datagram.value = edge->sent = entry ? entry->number - 1 : node->log_length;
    edge->pause = pause_after(edge->pause);
    edge->retry_at = node->now + edge->pause;
    node->setup.driver->send(node, &datagram);
}

static bool is_due(const struct node *node, const struct gossip_peer *edge)
{
    bool more_would_fit = edge->sent < node->log_length && edge->sent - edge->acked < DATAGRAM_FACT_LIMIT;
    return more_would_fit || edge->retry_at <= node->now;
}

void gossip_settle(struct node *node)
{
    if (node->next_expiry <= node->now)
        drop_expired(node);
    struct gossip_peer *edge, *next;
    LL_FOREACH_SAFE (node->edges, edge, next) {
        if (edge->drop_at != NEVER && (!needs_facts(node, edge) || edge->drop_at <= node->now)) {
            LL_DELETE(node->edges, edge);
            free(edge);
        } else if (needs_facts(node, edge)) {
            if (is_due(node, edge))
                send_facts(node, edge);
            node_wake_by(node, edge->retry_at);
        }
    }
}

void gossip_send_leave(struct node *node)
{
    for (struct gossip_peer *edge = node->edges; edge; edge = edge->next)
        if (!edge->is_dropped && !needs_facts(node, edge))
            send_facts(node, edge);
}

/* After MPI_Finalize a process exits with a word to its own neighbors only. The others would wait for its
 * answer in vain, and need not: the nearest on each side is always mutual. */
static bool may_have_left_unseen(const struct node *node, struct process_id peer)
{
    if (node->finalize_barrier != FINALIZE_BARRIER_PASSED || peer.world != node->setup.self.world)
        return false;
    for (uint64_t distance = 1; distance < node->setup.size; distance *= OVERLAY_RADIX)
        if (neighbor_of(node, (uint32_t)peer.rank, distance, true) == node_rank(node) ||
            neighbor_of(node, (uint32_t)peer.rank, distance, false) == node_rank(node))
            return false;
    return true;
}

bool gossip_is_flushed(const struct node *node)
{
    const struct gossip_peer *edge = node->edges;
    while (edge && (!needs_facts(node, edge) || may_have_left_unseen(node, edge->peer)))
        edge = edge->next;
    return !edge;
}

size_t gossip_neighbors(const struct node *node, struct process_id *neighbors, size_t room)
{
    size_t count = 0;
    for (const struct gossip_peer *edge = node->edges; edge && count < room; edge = edge->next)
        if (edge->drop_at == NEVER && edge->peer.world == node->setup.self.world)
            neighbors[count++] = edge->peer;
    return count;
}

void gossip_destroy(struct node *node)
{
    HASH_DESTROY_ALL(node->log, free);
    struct gossip_peer *edge, *next;
    LL_FOREACH_SAFE (node->edges, edge, next)
        free(edge);
}
