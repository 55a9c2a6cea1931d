#include "ft/rupture.h"

#include "base/memory.h"
#include "ft/facts.h"

#include <stdlib.h>
#include <utlist.h>

struct rupture {
    struct process_id peer;
    int64_t ask_at, pause;
    struct rupture *next;
};

void rupture_report(struct node *node, struct process_id peer)
{
    struct rupture *rupture = memory_allocate(sizeof *rupture);
    *rupture = (struct rupture){peer, node->now + pause_after(0), 0, node->ruptures};
    node->ruptures = rupture;
}

static bool is_member(const struct node *node, struct process_id process)
{
    const struct circle *circle = circle_find(node, process.world);
    return circle && circle_is_live(circle, (uint32_t)process.rank);
}

void rupture_hear(struct node *node, const struct datagram *datagram)
{
    struct process_id self = node->setup.self, peer = datagram->from;
    if (node->leaving || !is_member(node, peer))
        return;
    if (datagram->kind == DATAGRAM_BROKEN && process_id_precedes(self, peer)) {
        node_answer(node, datagram, DATAGRAM_YIELD);
        return;
    }
    node_expel(node, EXPELLED_BROKEN);
    facts_learn(node,
                fact_of_fate(self.world, (struct run){node_rank(node), node_rank(node) + 1}, FATE_SILENT));
}

void rupture_settle(struct node *node)
{
    struct rupture *rupture, *next;
    LL_FOREACH_SAFE (node->ruptures, rupture, next) {
        struct circle *circle = circle_find(node, rupture->peer.world);
        uint32_t rank = (uint32_t)rupture->peer.rank;
        if (circle && circle->entered)
            circle_note_fate(node, circle, (struct run){rank, rank + 1}, FATE_FINALIZED);
        if (node->over || !is_member(node, rupture->peer)) {
            LL_DELETE(node->ruptures, rupture);
            free(rupture);
            continue;
        }
        if (rupture->ask_at <= node->now) {
            node_say(node, DATAGRAM_BROKEN, rupture->peer, 0, node->setup.self, 0);
            rupture->pause = pause_after(rupture->pause);
            rupture->ask_at = node->now + rupture->pause;
        }
        node_wake_by(node, rupture->ask_at);
    }
}

void rupture_destroy(struct node *node)
{
    struct rupture *rupture, *next;
    LL_FOREACH_SAFE (node->ruptures, rupture, next)
        free(rupture);
}
