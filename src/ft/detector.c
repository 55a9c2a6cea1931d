#include "ft/detector.h"

#include "base/probe.h"
#include "ft/census.h"
#include "ft/gossip.h"

enum { HELPERS = 3 };

static uint32_t next_on_ring(const struct node *node, const struct circle *own)
{
    uint32_t size = node->setup.size, stride = circle_stride(size), rank = node_rank(node);
    do
        rank = (rank + stride) % size;
    while (rank != node_rank(node) && !circle_is_live(own, rank));
    return rank == node_rank(node) ? RANKS_NONE : rank;
}

void detector_retarget(struct node *node)
{
    for (struct circle *circle = node->circles; circle; circle = circle->next) {
        if (circle->target != RANKS_NONE && circle_is_live(circle, circle->target))
            continue;
        circle->target =
            circle == node->circles ? next_on_ring(node, circle) : circle_next_live(circle, node_rank(node));
        circle->heard = node->now;
        circle->next_ping = node->now + detector_period(node);
        circle->suspects = false;
    }
}

/* Silence counts from the sending of the last ping that was answered, so an old answer proves nothing. */
static void note_answer(struct node *node, struct process_id process, int64_t asked)
{
    struct circle *circle = circle_find(node, process.world);
    if (!circle || circle->target != process.rank || asked <= circle->heard || asked > node->now)
        return;
    circle->heard = asked;
    if (circle->suspects)
        probe_event((struct event){EVENT_CLEAR, process, node->informant, 0, 0});
    circle->suspects = false;
}

void detector_hear(struct node *node, const struct datagram *datagram)
{
    if (datagram->kind == DATAGRAM_PING)
        node_answer(node, datagram, DATAGRAM_PONG);
    else if (datagram->kind == DATAGRAM_PING_FOR)
        node_say(node, DATAGRAM_PING, datagram->subject, datagram->value, datagram->from, 0);
    else if (datagram->kind == DATAGRAM_VOUCH)
        note_answer(node, datagram->subject, datagram->value);
    else if (process_id_equal(datagram->subject, node->setup.self))
        note_answer(node, datagram->from, datagram->value);
    else
        node_say(node, DATAGRAM_VOUCH, datagram->subject, datagram->value, datagram->from, 0);
}

static void ping(struct node *node, struct circle *circle)
{
    struct process_id target = circle_member(circle, circle->target), helpers[HELPERS];
    int64_t silence = node->now - circle->heard, period = detector_period(node);
    bool overdue = silence > 2 * period + period / 2;
    circle->next_ping = node->now + (overdue ? period / 2 : period);
    node_say(node, DATAGRAM_PING, target, node->now, node->setup.self, 0);
    size_t count = overdue && circle == node->circles ? gossip_neighbours(node, helpers, HELPERS) : 0;
    for (size_t i = 0; i < count; i++)
        if (!process_id_equal(helpers[i], target))
            node_say(node, DATAGRAM_PING_FOR, helpers[i], node->now, target, 0);
    if (circle->suspects || silence < node->setup.timeout / 2)
        return;
    circle->suspects = true;
    probe_event((struct event){EVENT_SUSPECT, target, node->setup.self, 0, 0});
}

void detector_settle(struct node *node)
{
    if (node->setup.timeout == NEVER)
        return;
    for (struct circle *circle = node->circles; circle; circle = circle->next) {
        if (circle->target != RANKS_NONE && !node->leaving) {
            if (circle->next_ping <= node->now)
                ping(node, circle);
            node_wake_by(node, circle->next_ping);
        }
        census_settle(node, circle);
    }
}

void detector_excuse_delay(struct node *node, int64_t delay)
{
    for (struct circle *circle = node->circles; circle; circle = circle->next) {
        circle->heard += delay;
        if (delay > detector_period(node))
            census_abandon(circle);
    }
}
