#include "ft/protocol/finalize_barrier.h"

#include "base/tracepoint.h"
#include "ft/protocol/gossip.h"
#include "ft/protocol/gossip_apply.h"

enum { FAN_OUT = 16 };

static void publish_connections(struct node *node, const struct membership *other, struct rank_range partners)
{
    struct rank_range live = rank_set_next_gap(&other->terminated, partners.first, partners.end);
    for (; live.first < live.end; live = rank_set_next_gap(&other->terminated, live.end, partners.end))
        facts_learn(node, (struct fact){.kind = FACT_CONNECTED,
                                        .origin = node->setup.self,
                                        .world = other->world,
                                        .first = live.first,
                                        .end = live.end});
}

void finalize_barrier_enter(struct node *node, bool connected)
{
    if (node->finalize_barrier != FINALIZE_BARRIER_NONE)
        return;
    node->finalize_barrier = FINALIZE_BARRIER_WAITING;
    node->waits_for_connected = connected;
    node->membership_changed = true;
    for (const struct membership *other = node->memberships->next; other; other = other->next)
        for (uint32_t i = 0; i < other->members.run_count; i++)
            publish_connections(node, other, other->members.runs[i]);
}

/* The nearest live ancestor. Those who have none are adopted by the lowest live rank, which is the top. */
void finalize_barrier_reparent(struct node *node)
{
    const struct membership *own = node->memberships;
    uint32_t parent = node_rank(node);
    do
        parent = parent ? (parent - 1) / FAN_OUT : membership_next_live(own, 0);
    while (parent != RANK_NONE && !membership_is_live(own, parent));
    if (parent == node->parent)
        return;
    node->parent = parent;
    node->is_counted = false;
    node->ready_at = node->ready_pause = 0;
}

void finalize_barrier_receive(struct node *node, const struct datagram *datagram)
{
    uint32_t rank = (uint32_t)datagram->from.rank;
    if (datagram->from.world != node->setup.self.world)
        return;
    if (datagram->kind == DATAGRAM_READY_ACK) {
        node->is_counted |= rank == node->parent;
        return;
    }
    rank_set_add(&node->ready, rank, rank + 1);
    node_answer(node, datagram, DATAGRAM_READY_ACK);
}

static bool is_subtree_ready(const struct node *node, uint32_t top)
{
    if (top != node_rank(node) && membership_is_live(node->memberships, top))
        return rank_set_contains(&node->ready, top);
    for (uint64_t child = (uint64_t)top * FAN_OUT + 1; child <= ((uint64_t)top + 1) * FAN_OUT; child++)
        if (child < node->setup.size && !is_subtree_ready(node, (uint32_t)child))
            return false;
    return true;
}

static void report_upwards(struct node *node)
{
    struct process_id parent = membership_member(node->memberships, node->parent);
    bool is_top = node->parent == node_rank(node);
    if (node->is_counted || !is_subtree_ready(node, is_top ? 0 : node_rank(node)))
        return;
    if (is_top) {
        facts_learn(node, (struct fact){.kind = FACT_ENTERED, .world = node->setup.self.world});
        return;
    }
    /* The connections to other worlds must reach the top first. */
    if (!gossip_is_all_forwarded(node) && !gossip_is_acked_by(node, parent))
        return;
    if (node->ready_at <= node->now) {
        node_send(node, DATAGRAM_READY, parent, 0, node->setup.self, 0);
        node->ready_pause = pause_after(node->ready_pause);
        node->ready_at = node->now + node->ready_pause;
    }
    node_wake_by(node, node->ready_at);
}

/* The world at the far end of a connection that starts in an awaited world, if both ends are alive. */
static struct membership *follow(struct node *node, const struct fact *connection)
{
    const struct membership *from = membership_find(node, connection->origin.world);
    if (connection->kind != FACT_CONNECTED || !from || !from->awaited ||
        membership_termination_of(node, connection->origin) != TERMINATION_NONE)
        return NULL;
    struct membership *to = membership_of(node, connection->world);
    return rank_set_next_outside(&to->terminated, connection->first) < connection->end ? to : NULL;
}

static bool have_connected_worlds_entered(struct node *node)
{
    for (struct membership *membership = node->memberships; membership; membership = membership->next)
        membership->awaited = membership == node->memberships;
    for (struct membership *membership = node->remembered; membership; membership = membership->hh.next)
        membership->awaited = false;
    for (bool grew = true; grew;) {
        grew = false;
        for (const struct gossip_entry *entry = node->log; entry; entry = entry->hh.next) {
            struct membership *to = follow(node, &entry->fact);
            if (to && !to->entered)
                return false;
            if (to && !to->awaited) {
                to->awaited = true;
                grew = true;
            }
        }
    }
    return true;
}

void finalize_barrier_settle(struct node *node)
{
    if (node->finalize_barrier != FINALIZE_BARRIER_WAITING || node->is_terminating)
        return;
    if (!node->memberships->entered)
        report_upwards(node);
    if (!node->memberships->entered || (node->waits_for_connected && !have_connected_worlds_entered(node)))
        return;
    node->finalize_barrier = FINALIZE_BARRIER_PASSED;
    node->leaving = true;
    gossip_choose_neighbors(node);
    node->setup.driver->finalized(node);
}
