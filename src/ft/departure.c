#include "ft/departure.h"

#include "base/probe.h"
#include "ft/facts.h"
#include "ft/gossip.h"

enum { FAN_OUT = 16 };

void departure_enter(struct node *node, bool connected)
{
    if (node->departure != DEPARTURE_NONE)
        return;
    node->departure = DEPARTURE_WAITING;
    node->waits_for_connected = connected;
    node->membership_changed = true;
    for (const struct circle *other = node->circles->next; other; other = other->next)
        for (uint32_t i = 0; i < other->members.run_count; i++)
            for (struct run live = {0, other->members.runs[i].first};
                 live = ranks_next_gap(&other->ended, live.end, other->members.runs[i].end),
                            live.first < live.end;)
                facts_learn(node, (struct fact){.kind = FACT_LINK,
                                                .origin = node->setup.self,
                                                .world = other->world,
                                                .first = live.first,
                                                .end = live.end});
}

/* The nearest live ancestor. Those who have none are adopted by the lowest live rank, which is the top. */
void departure_reparent(struct node *node)
{
    const struct circle *own = node->circles;
    uint32_t parent = node_rank(node);
    do
        parent = parent ? (parent - 1) / FAN_OUT : circle_next_live(own, 0);
    while (parent != RANKS_NONE && !circle_is_live(own, parent));
    if (parent == node->parent)
        return;
    node->parent = parent;
    node->is_counted = false;
    node->ready_at = node->ready_pause = 0;
}

void departure_hear(struct node *node, const struct datagram *datagram)
{
    uint32_t rank = (uint32_t)datagram->from.rank;
    if (datagram->from.world != node->setup.self.world)
        return;
    if (datagram->kind == DATAGRAM_COUNTED) {
        node->is_counted |= rank == node->parent;
        return;
    }
    ranks_add(&node->ready, rank, rank + 1);
    node_answer(node, datagram, DATAGRAM_COUNTED);
}

static bool is_subtree_ready(const struct node *node, uint32_t top)
{
    if (top != node_rank(node) && circle_is_live(node->circles, top))
        return ranks_contain(&node->ready, top);
    for (uint64_t child = (uint64_t)top * FAN_OUT + 1; child <= ((uint64_t)top + 1) * FAN_OUT; child++)
        if (child < node->setup.size && !is_subtree_ready(node, (uint32_t)child))
            return false;
    return true;
}

static void report_upwards(struct node *node)
{
    struct process_id parent = circle_member(node->circles, node->parent);
    bool is_top = node->parent == node_rank(node);
    if (node->is_counted || !is_subtree_ready(node, is_top ? 0 : node_rank(node)))
        return;
    if (is_top) {
        facts_learn(node, (struct fact){.kind = FACT_ENTERED, .world = node->setup.self.world});
        return;
    }
    /* The links to other worlds must reach the top first. */
    if (!gossip_is_level_with(node, parent))
        return;
    if (node->ready_at <= node->now) {
        node_say(node, DATAGRAM_READY, parent, 0, node->setup.self, 0);
        node->ready_pause = pause_after(node->ready_pause);
        node->ready_at = node->now + node->ready_pause;
    }
    node_wake_by(node, node->ready_at);
}

/* The world at the far end of a link that starts in an awaited world, if both ends are alive. */
static struct circle *follow(struct node *node, const struct fact *link)
{
    const struct circle *from = circle_find(node, link->origin.world);
    if (link->kind != FACT_LINK || !from || !from->awaited || node_fate_of(node, link->origin) != FATE_LIVE)
        return NULL;
    struct circle *to = circle_of(node, link->world);
    return ranks_next_outside(&to->ended, link->first) < link->end ? to : NULL;
}

static bool have_connected_worlds_entered(struct node *node)
{
    for (struct circle *circle = node->circles; circle; circle = circle->next)
        circle->awaited = circle == node->circles;
    for (struct circle *circle = node->remembered; circle; circle = circle->hh.next)
        circle->awaited = false;
    for (bool grew = true; grew;) {
        grew = false;
        for (const struct entry *entry = node->log; entry; entry = entry->hh.next) {
            struct circle *to = follow(node, &entry->fact);
            if (to && !to->entered)
                return false;
            if (to && !to->awaited)
                grew = to->awaited = true;
        }
    }
    return true;
}

void departure_settle(struct node *node)
{
    if (node->departure != DEPARTURE_WAITING || node->over)
        return;
    if (!node->circles->entered)
        report_upwards(node);
    if (!node->circles->entered || (node->waits_for_connected && !have_connected_worlds_entered(node)))
        return;
    node->departure = DEPARTURE_PASSED;
    node->leaving = true;
    gossip_rewire(node);
    node->setup.driver->finalized(node);
}
