#include "ft/protocol/failure_detector.h"

#include "base/tracepoint.h"
#include "ft/protocol/gossip.h"
#include "ft/protocol/quorum.h"

enum { HELPERS = 3 };

static uint32_t next_on_ring(const struct node *node, const struct membership *own)
{
    uint32_t size = node->setup.size, stride = membership_stride(size), rank = node_rank(node);
    do
        rank = (rank + stride) % size;
    while (rank != node_rank(node) && !membership_is_live(own, rank));
    return rank == node_rank(node) ? RANK_NONE : rank;
}

void detector_retarget(struct node *node)
{
    for (struct membership *membership = node->memberships; membership; membership = membership->next) {
        if (membership->target != RANK_NONE && membership_is_live(membership, membership->target))
            continue;
        membership->target = membership == node->memberships
                                 ? next_on_ring(node, membership)
                                 : membership_next_live(membership, node_rank(node));
        membership->last_acked_ping = node->now;
        membership->next_ping = node->now + detector_period(node);
        membership->suspects = false;
    }
}

/* Silence counts from the sending of the last ping that was answered, so an old answer proves nothing. */
static void on_ping_ack(struct node *node, struct process_id process, int64_t asked)
{
    struct membership *membership = membership_find(node, process.world);
    if (!membership || membership->target != process.rank || asked <= membership->last_acked_ping ||
        asked > node->now)
        return;
    membership->last_acked_ping = asked;
    if (membership->suspects)
        trace_event((struct event){EVENT_CLEAR, process, node->informant, 0, 0});
    membership->suspects = false;
}

void detector_receive(struct node *node, const struct datagram *datagram)
{
    if (datagram->kind == DATAGRAM_PING)
        node_answer(node, datagram, DATAGRAM_ACK);
    else if (datagram->kind == DATAGRAM_PING_REQ)
        node_send(node, DATAGRAM_PING, datagram->subject, datagram->value, datagram->from, 0);
    else if (datagram->kind == DATAGRAM_INDIRECT_ACK)
        on_ping_ack(node, datagram->subject, datagram->value);
    else if (process_id_equal(datagram->subject, node->setup.self))
        on_ping_ack(node, datagram->from, datagram->value);
    else
        node_send(node, DATAGRAM_INDIRECT_ACK, datagram->subject, datagram->value, datagram->from, 0);
}

static void ping(struct node *node, struct membership *membership)
{
    struct process_id target = membership_member(membership, membership->target), helpers[HELPERS];
    int64_t silence = node->now - membership->last_acked_ping, period = detector_period(node);
    /* Two pings in a row are unanswered: ping twice as often, and through others too. */
    bool overdue = silence > 2 * period + period / 2;
    membership->next_ping = node->now + (overdue ? period / 2 : period);
    node_send(node, DATAGRAM_PING, target, node->now, node->setup.self, 0);
    size_t count = overdue && membership == node->memberships ? gossip_neighbors(node, helpers, HELPERS) : 0;
    for (size_t i = 0; i < count; i++)
        if (!process_id_equal(helpers[i], target))
            node_send(node, DATAGRAM_PING_REQ, helpers[i], node->now, target, 0);
    if (membership->suspects || silence < detector_suspicion_time(node))
        return;
    membership->suspects = true;
    trace_event((struct event){EVENT_SUSPECT, target, node->setup.self, 0, 0});
}

void detector_settle(struct node *node)
{
    if (node->setup.timeout == NEVER)
        return;
    for (struct membership *membership = node->memberships; membership; membership = membership->next) {
        if (membership->target != RANK_NONE && !node->leaving) {
            if (membership->next_ping <= node->now)
                ping(node, membership);
            node_wake_by(node, membership->next_ping);
        }
        quorum_settle(node, membership);
    }
}

void detector_discount_delay(struct node *node, int64_t delay)
{
    for (struct membership *membership = node->memberships; membership; membership = membership->next) {
        membership->last_acked_ping += delay;
        if (delay > detector_period(node))
            quorum_abandon(membership);
    }
}
