#include "ft/protocol/gossip.h"

#include "base/memory.h"

#include <utlist.h>

/* How long a former neighbour is still offered the log. It may be in the scope of an ending there. */
#define PARTING_TIME (2 * SECOND)
enum { OVERLAY_RADIX = 4, FACT_KEY_BYTES = offsetof(struct fact, lifetime) };

struct edge {
    struct process_id peer;
    int64_t noted, sent; /* the numbers of facts */
    int64_t retry_at, pause;
    int64_t parts_at; /* NEVER for a neighbour */
    bool excused;
    struct edge *next;
};

/* Whether it says that some processes have ended, which a process that meets them later learns as it does. */
static bool is_about_ended_processes(const struct fact *fact)
{
    return fact->kind == FACT_TERMINATED || (fact->kind == FACT_SCOPE && fact->world);
}

bool gossip_log(struct node *node, struct fact fact)
{
    struct entry *entry;
    HASH_FIND(hh, node->log, &fact, FACT_KEY_BYTES, entry);
    if (entry)
        return false;
    entry = memory_allocate(sizeof *entry);
    *entry = (struct entry){.fact = fact, .number = ++node->log_length, .expires = NEVER};
    if (fact.lifetime)
        entry->expires = node->now + fact.lifetime * MILLISECOND;
    else if (!is_about_ended_processes(&fact))
        node->first_lasting = node->first_lasting ? node->first_lasting : entry->number;
    else if (fact.world != node->setup.self.world && fact.origin.world != node->setup.self.world)
        entry->expires = node->now + node_news_lifetime(node); /* other worlds come without end */
    if (entry->expires < node->next_expiry)
        node->next_expiry = entry->expires;
    HASH_ADD(hh, node->log, fact, FACT_KEY_BYTES, entry);
    return true;
}

static void drop_expired(struct node *node)
{
    struct entry *entry, *next;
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

static struct edge *find_edge(const struct node *node, struct process_id peer)
{
    struct edge *edge = node->edges;
    while (edge && !process_id_equal(edge->peer, peer))
        edge = edge->next;
    return edge;
}

static void add_edge(struct node *node, struct process_id peer, int64_t parts_at)
{
    if (peer.rank == RANK_NONE || process_id_equal(peer, node->setup.self))
        return;
    struct edge *edge = find_edge(node, peer);
    if (!edge) {
        edge = memory_zeroed(1, sizeof *edge);
        const struct membership *membership = membership_find(node, peer.world);
        edge->peer = peer;
        edge->noted = edge->sent = membership ? membership->log_start : 0;
        LL_APPEND(node->edges, edge);
    }
    if (parts_at > edge->parts_at)
        edge->parts_at = parts_at;
}

void gossip_confide(struct node *node, struct process_id process)
{
    add_edge(node, process, node->now + PARTING_TIME);
}

void gossip_excuse(struct node *node, struct process_id process)
{
    struct edge *edge = find_edge(node, process);
    if (edge)
        edge->excused = true;
}

static uint32_t previous_live(const struct membership *own, uint32_t from, uint32_t size)
{
    uint32_t rank = rank_set_previous_outside(&own->ended, from);
    return rank == RANK_NONE ? rank_set_previous_outside(&own->ended, size - 1) : rank;
}

/* The live rank that is so far above another, or below it, or else the next beyond. */
static uint32_t neighbour_of(const struct node *node, uint32_t rank, uint64_t distance, bool above)
{
    uint32_t size = node->setup.size;
    return above ? membership_next_live(node->memberships, (uint32_t)((rank + distance) % size))
                 : previous_live(node->memberships, (uint32_t)((rank + size - distance) % size), size);
}

void gossip_rewire(struct node *node)
{
    const struct membership *own = node->memberships;
    uint32_t size = node->setup.size, rank = node_rank(node);
    for (struct edge *edge = node->edges; edge; edge = edge->next) {
        const struct membership *membership = membership_find(node, edge->peer.world);
        if (edge->parts_at == NEVER)
            edge->parts_at = node->now + PARTING_TIME;
        if (!membership || !rank_set_contains(&membership->members, (uint32_t)edge->peer.rank) ||
            termination_is_failure(node_termination_of(node, edge->peer)))
            edge->excused = true, edge->parts_at = 0;
    }
    for (uint64_t distance = 1; distance < size; distance *= OVERLAY_RADIX) {
        add_edge(node, membership_member(own, neighbour_of(node, rank, distance, true)), NEVER);
        add_edge(node, membership_member(own, neighbour_of(node, rank, distance, false)), NEVER);
    }
    if (node->finalize_barrier == FINALIZE_BARRIER_WAITING)
        add_edge(node, membership_member(own, node->parent), NEVER);
    for (const struct membership *other = own->next; other; other = other->next)
        add_edge(node, membership_member(other, membership_next_live(other, rank)), NEVER);
}

static bool is_level(const struct node *node, const struct edge *edge)
{
    return edge->excused || edge->noted == node->log_length;
}

bool gossip_is_level_with(const struct node *node, struct process_id neighbour)
{
    const struct edge *edge = find_edge(node, neighbour);
    return edge && is_level(node, edge);
}

void gossip_hear_noted(struct node *node, struct process_id neighbour, int64_t number)
{
    struct edge *edge = find_edge(node, neighbour);
    if (!edge || number <= edge->noted || number > node->log_length)
        return;
    edge->noted = number;
    edge->pause = 0;
}

static const struct entry *newest_entry(const struct node *node)
{
    return node->log ? ELMT_FROM_HH(node->log->hh.tbl, node->log->hh.tbl->tail) : NULL;
}

int64_t node_history_position(const struct node *node)
{
    const struct entry *newest = newest_entry(node);
    /* The ranges of an ending must stay together. */
    if (newest && newest->fact.kind == FACT_SCOPE && newest->fact.number > 0)
        return 0;
    return node->first_lasting ? node->first_lasting - 1 : node->log_length;
}

void node_skip_history(struct node *node, uint64_t world, int64_t position)
{
    membership_of(node, world)->log_start = position;
    for (struct edge *edge = node->edges; edge; edge = edge->next)
        if (edge->peer.world == world && edge->noted < position)
            edge->noted = edge->sent = position;
}

static const struct entry *first_after(const struct node *node, int64_t number)
{
    if (!node->log || node->log->number > number)
        return node->log;
    const struct entry *first = NULL;
    for (const struct entry *entry = newest_entry(node); entry && entry->number > number;
         entry = entry->hh.prev)
        first = entry;
    return first;
}

static void send_facts(struct node *node, struct edge *edge)
{
    const struct membership *membership = membership_find(node, edge->peer.world);
    bool parted = !membership || membership->is_parting || !membership->members.total;
    struct datagram datagram = {.kind = DATAGRAM_FACTS,
                                .flags =
                                    (node->leaving ? DATAGRAM_LEAVING : 0) | (parted ? DATAGRAM_PARTED : 0),
                                .from = node->setup.self,
                                .to = edge->peer};
    const struct entry *entry = first_after(node, edge->noted);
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

static bool is_due(const struct node *node, const struct edge *edge)
{
    bool more_would_fit = edge->sent < node->log_length && edge->sent - edge->noted < DATAGRAM_FACT_LIMIT;
    return more_would_fit || edge->retry_at <= node->now;
}

void gossip_settle(struct node *node)
{
    if (node->next_expiry <= node->now)
        drop_expired(node);
    struct edge *edge, *next;
    LL_FOREACH_SAFE (node->edges, edge, next) {
        if (edge->parts_at != NEVER && (is_level(node, edge) || edge->parts_at <= node->now)) {
            LL_DELETE(node->edges, edge);
            free(edge);
        } else if (!is_level(node, edge)) {
            if (is_due(node, edge))
                send_facts(node, edge);
            node_wake_by(node, edge->retry_at);
        }
    }
}

void gossip_say_farewell(struct node *node)
{
    for (struct edge *edge = node->edges; edge; edge = edge->next)
        if (!edge->excused && is_level(node, edge))
            send_facts(node, edge);
}

/* After MPI_Finalize a process exits with a word to its own neighbours only. The others would wait for its
 * answer in vain, and need not: the nearest on each side is always mutual. */
static bool may_have_left_unseen(const struct node *node, struct process_id peer)
{
    if (node->finalize_barrier != FINALIZE_BARRIER_PASSED || peer.world != node->setup.self.world)
        return false;
    for (uint64_t distance = 1; distance < node->setup.size; distance *= OVERLAY_RADIX)
        if (neighbour_of(node, (uint32_t)peer.rank, distance, true) == node_rank(node) ||
            neighbour_of(node, (uint32_t)peer.rank, distance, false) == node_rank(node))
            return false;
    return true;
}

bool node_gossip_is_flushed(const struct node *node)
{
    const struct edge *edge = node->edges;
    while (edge && (is_level(node, edge) || may_have_left_unseen(node, edge->peer)))
        edge = edge->next;
    return !edge;
}

size_t gossip_neighbours(const struct node *node, struct process_id *neighbours, size_t room)
{
    size_t count = 0;
    for (const struct edge *edge = node->edges; edge && count < room; edge = edge->next)
        if (edge->parts_at == NEVER && edge->peer.world == node->setup.self.world)
            neighbours[count++] = edge->peer;
    return count;
}

void gossip_destroy(struct node *node)
{
    struct entry *entry = node->log;
    HASH_CLEAR(hh, node->log);
    while (entry) {
        struct entry *newer = entry->hh.next;
        free(entry);
        entry = newer;
    }
    struct edge *edge, *next;
    LL_FOREACH_SAFE (node->edges, edge, next)
        free(edge);
}
