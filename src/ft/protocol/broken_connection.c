#include "ft/protocol/broken_connection.h"

#include "base/memory.h"
#include "ft/protocol/gossip_apply.h"

#include <stdlib.h>
#include <utlist.h>

struct broken_connection {
    struct process_id peer;
    int64_t ask_at, pause;
    struct broken_connection *next;
};

void broken_connection_report(struct node *node, struct process_id peer)
{
    struct broken_connection *broken_connection = memory_allocate(sizeof *broken_connection);
    *broken_connection =
        (struct broken_connection){peer, node->now + pause_after(0), 0, node->broken_connections};
    node->broken_connections = broken_connection;
}

static bool is_member(const struct node *node, struct process_id process)
{
    const struct membership *membership = membership_find(node, process.world);
    return membership && membership_is_live(membership, (uint32_t)process.rank);
}

void broken_connection_receive(struct node *node, const struct datagram *datagram)
{
    struct process_id self = node->setup.self, peer = datagram->from;
    if (node->leaving || !is_member(node, peer))
        return;
    if (datagram->kind == DATAGRAM_BROKEN && process_id_precedes(self, peer)) {
        node_answer(node, datagram, DATAGRAM_YIELD);
        return;
    }
    node_expel(node, TERMINATION_BROKEN_CONNECTION);
    facts_learn(node,
                fact_of_termination(self.world, (struct rank_range){node_rank(node), node_rank(node) + 1},
                                    TERMINATION_BROKEN_CONNECTION));
}

void broken_connection_settle(struct node *node)
{
    struct broken_connection *broken_connection, *next;
    LL_FOREACH_SAFE (node->broken_connections, broken_connection, next) {
        struct membership *membership = membership_find(node, broken_connection->peer.world);
        uint32_t rank = (uint32_t)broken_connection->peer.rank;
        if (membership && membership->entered)
            membership_set_terminated(node, membership, (struct rank_range){rank, rank + 1},
                                      TERMINATION_FINALIZED);
        if (node->is_terminating || !is_member(node, broken_connection->peer)) {
            LL_DELETE(node->broken_connections, broken_connection);
            free(broken_connection);
            continue;
        }
        if (broken_connection->ask_at <= node->now) {
            node_send(node, DATAGRAM_BROKEN, broken_connection->peer, 0, node->setup.self, 0);
            broken_connection->pause = pause_after(broken_connection->pause);
            broken_connection->ask_at = node->now + broken_connection->pause;
        }
        node_wake_by(node, broken_connection->ask_at);
    }
}

void broken_connection_destroy(struct node *node)
{
    struct broken_connection *broken_connection, *next;
    LL_FOREACH_SAFE (node->broken_connections, broken_connection, next)
        free(broken_connection);
}

void broken_connection_send_polling(struct node *node, struct process_id peer, enum polling_step step)
{
    if (!node->leaving && is_member(node, peer))
        node_send(node, DATAGRAM_POLLING, peer, step, node->setup.self, 0);
}

void broken_connection_receive_polling(struct node *node, const struct datagram *datagram)
{
    if (!node->leaving && is_member(node, datagram->from) && node->setup.driver->polling)
        node->setup.driver->polling(node, datagram->from,
                                    datagram->value == POLLING_QUERY ? POLLING_QUERY : POLLING_ANSWER);
}
