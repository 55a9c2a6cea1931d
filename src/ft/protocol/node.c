/* Hands each event to the part that it concerns, and then lets every part do what has become due.
 *
 * Calls go only downwards in this list:
 *     node
 *     failure_detector, finalize_barrier, broken_connection, claim
 *     quorum
 *     quorum_vote, gossip_facts
 *     gossip
 *     membership, node_output
 *     answer_set
 *     rank_set */
#include "ft/protocol/node.h"

#include "base/memory.h"
#include "ft/protocol/broken_connection.h"
#include "ft/protocol/claim.h"
#include "ft/protocol/failure_detector.h"
#include "ft/protocol/finalize_barrier.h"
#include "ft/protocol/gossip.h"
#include "ft/protocol/gossip_apply.h"
#include "ft/protocol/quorum.h"

static void begin(struct node *node, int64_t now)
{
    node->now = now;
    node->informant = node->setup.self;
    if (now > node->deadline && node->setup.timeout != NEVER)
        detector_discount_delay(node, now - node->deadline);
}

static void settle(struct node *node)
{
    do {
        node->deadline = NEVER;
        if (node->membership_changed) {
            node->membership_changed = false;
            finalize_barrier_reparent(node);
            detector_retarget(node);
            gossip_choose_neighbors(node);
        }
        broken_connection_settle(node);
        detector_settle(node);
    } while (node->membership_changed);
    claim_settle(node);
    finalize_barrier_settle(node);
    gossip_settle(node);
    memberships_forget_old(node);
}

void node_create(struct node *node, const struct node_setup *setup, int64_t now)
{
    *node =
        (struct node){.setup = *setup, .deadline = NEVER, .next_expiry = NEVER, .membership_changed = true};
    begin(node, now);
    membership_add_members(node, membership_of(node, setup->self.world), (struct rank_range){0, setup->size});
    settle(node);
}

void node_destroy(struct node *node)
{
    for (struct membership *membership = node->memberships; membership; membership = membership->next)
        quorum_abandon(membership);
    memberships_destroy(node);
    gossip_destroy(node);
    broken_connection_destroy(node);
    claim_destroy(node);
    rank_set_clear(&node->ready);
}

/* A termination of everyone that comes from a disconnected world ends that world alone. */
static bool stops_at_disconnect(struct node *node, const struct datagram *datagram, const struct fact *fact)
{
    if (fact->kind != FACT_SCOPE || fact->world || !(datagram->flags & DATAGRAM_DISCONNECTING))
        return false;
    struct membership *membership = membership_find(node, datagram->from.world);
    if (membership && membership != node->memberships)
        membership_set_terminated(node, membership, (struct rank_range){0, RANK_NONE - 1},
                                  TERMINATION_IN_SCOPE);
    return true;
}

static void on_facts(struct node *node, const struct datagram *datagram)
{
    bool was_acked = gossip_is_acked_by(node, datagram->from);
    for (uint32_t i = 0; i < datagram->fact_count; i++)
        if (!stops_at_disconnect(node, datagram, &datagram->facts[i]))
            facts_learn(node, datagram->facts[i]);
    if (was_acked)
        gossip_on_ack(node, datagram->from, node->log_length);
    /* First, so that the answer can say that this node is leaving. */
    finalize_barrier_settle(node);
    if (datagram->fact_count || !(datagram->flags & DATAGRAM_LEAVING))
        node_answer(node, datagram, DATAGRAM_FACTS_ACK);
}

static void dispatch(struct node *node, const struct datagram *datagram)
{
    switch ((enum datagram_kind)datagram->kind) {
    case DATAGRAM_PING:
    case DATAGRAM_PING_REQ:
    case DATAGRAM_INDIRECT_ACK:
    case DATAGRAM_ACK:
        detector_receive(node, datagram);
        break;
    case DATAGRAM_FACTS:
        on_facts(node, datagram);
        break;
    case DATAGRAM_FACTS_ACK:
        gossip_on_ack(node, datagram->from, datagram->value);
        break;
    case DATAGRAM_QUORUM_PING:
    case DATAGRAM_VOTE_REQUEST:
    case DATAGRAM_NO_QUORUM:
    case DATAGRAM_QUORUM_ACK:
    case DATAGRAM_VOTE:
        quorum_receive(node, datagram);
        break;
    case DATAGRAM_READY:
    case DATAGRAM_READY_ACK:
        finalize_barrier_receive(node, datagram);
        break;
    case DATAGRAM_BROKEN:
    case DATAGRAM_YIELD:
        broken_connection_receive(node, datagram);
        break;
    case DATAGRAM_POLLING:
        broken_connection_receive_polling(node, datagram);
        break;
    case DATAGRAM_CLAIM_REQUEST:
    case DATAGRAM_CLAIM_QUERY:
    case DATAGRAM_CLAIM_HOLDER:
    case DATAGRAM_CLAIM_STATE:
        claim_receive(node, datagram);
        break;
    case DATAGRAM_FENCED:
        node_expel(node, TERMINATION_SILENCE);
        break;
    case DATAGRAM_KINDS:
        break;
    }
}

static bool is_well_formed(const struct node *node, const struct datagram *datagram, size_t bytes)
{
    if (bytes < offsetof(struct datagram, facts) || datagram->fact_count > DATAGRAM_FACT_LIMIT ||
        bytes != datagram_bytes(datagram))
        return false;
    return datagram->kind >= DATAGRAM_PING && datagram->kind < DATAGRAM_KINDS &&
           node_can_exist(node, datagram->from) && node_can_exist(node, datagram->subject);
}

void node_receive(struct node *node, const struct datagram *datagram, size_t bytes, int64_t now)
{
    if (!is_well_formed(node, datagram, bytes))
        return;
    begin(node, now);
    node->informant = datagram->from;
    enum termination_cause cause = node_termination_of(node, datagram->from);
    if (termination_needs_fence(cause) && !datagram_is_answer(datagram))
        node_answer(node, datagram, DATAGRAM_FENCED);
    else if (!termination_needs_fence(cause))
        dispatch(node, datagram);
    /* No other datagram drops a gossip peer: facts may be on their way behind them, and need an answer. */
    if (datagram->flags & DATAGRAM_LEAVING &&
        (datagram->kind == DATAGRAM_FACTS || datagram->kind == DATAGRAM_FACTS_ACK))
        gossip_drop_peer(node, datagram->from);
    else if ((termination_state(cause) == PROCESS_LEFT || (node->leaving && cause == TERMINATION_NONE)) &&
             datagram->kind == DATAGRAM_PING)
        gossip_add_temporary_peer(node, datagram->from); /* it has missed the news */
    settle(node);
}

void node_tick(struct node *node, int64_t now)
{
    begin(node, now);
    settle(node);
}

void node_report(struct node *node, struct process_id process, enum termination_cause cause, bool spread,
                 int64_t now)
{
    struct rank_range rank = {(uint32_t)process.rank, (uint32_t)process.rank + 1};
    begin(node, now);
    node->informant = (struct process_id){0};
    /* A world of another job learns nothing from this job's launcher. */
    for (const struct membership *other = node->memberships->next; other; other = other->next)
        spread |= other->members.total && !other->supervised;
    if (spread && termination_state(cause) != PROCESS_LEFT)
        facts_learn(node, fact_of_termination(process.world, rank, cause));
    else
        membership_set_terminated(node, membership_of(node, process.world), rank, cause);
    membership_set_done(node, process);
    gossip_drop_peer(node, process);
    settle(node);
}

void node_report_broken(struct node *node, struct process_id process, int64_t now)
{
    begin(node, now);
    broken_connection_report(node, process);
    settle(node);
}

void node_send_polling(struct node *node, struct process_id process, enum polling_step step, int64_t now)
{
    begin(node, now);
    broken_connection_send_polling(node, process, step);
    settle(node);
}

static void announce_scope(struct node *node, struct fact fact, const struct process_span *scope,
                           size_t count)
{
    struct process_span *sorted = memory_copy(scope, count * sizeof *scope);
    count = process_spans_join(sorted, count);
    fact.number += count;
    for (size_t i = 0; i < count; i++) {
        fact.world = sorted[i].world;
        fact.first = sorted[i].first;
        fact.end = sorted[i].first + sorted[i].count;
        fact.number--;
        facts_learn(node, fact);
    }
    free(sorted);
}

void node_announce(struct node *node, const struct termination *termination, const struct process_span *scope,
                   size_t count, int64_t now)
{
    struct fact fact = {.kind = FACT_SCOPE,
                        .code = termination->cause,
                        .status = termination->status,
                        .origin = termination->origin};
    begin(node, now);
    if (!scope)
        facts_learn(node, fact);
    else
        announce_scope(node, fact, scope, count);
    settle(node);
}

static void log_revocation(struct node *node, uint64_t context)
{
    int64_t life = node_news_lifetime(node);
    facts_learn(node, (struct fact){.kind = FACT_REVOKE,
                                    .code = node_termination_of(node, node->last_failed),
                                    .origin = node->last_failed,
                                    .world = context,
                                    .lifetime = (uint32_t)(life / MILLISECOND)});
}

void node_revoke(struct node *node, uint64_t context, int64_t now)
{
    begin(node, now);
    log_revocation(node, context);
    settle(node);
}

bool node_may_forward_revocation(const struct node *node)
{
    return gossip_is_all_forwarded(node);
}

void node_report_revocation(struct node *node, uint64_t context, struct process_id author, int64_t now)
{
    bool was_all_forwarded = gossip_is_all_forwarded(node);
    begin(node, now);
    node->informant = author;
    log_revocation(node, context);
    if (was_all_forwarded)
        node->forwarded_length = node->log_length;
    settle(node);
}

void node_finalize(struct node *node, bool connected, int64_t now)
{
    begin(node, now);
    finalize_barrier_enter(node, connected);
    settle(node);
}

void node_claim(struct node *node, uint64_t context, const struct process_span *members, size_t count,
                int64_t now)
{
    struct process_span *sorted = memory_copy(members, count * sizeof *members);
    count = process_spans_join(sorted, count);
    begin(node, now);
    claim_begin(node, context, sorted, count);
    settle(node);
}

struct process_id node_claim_holder(const struct node *node)
{
    return claim_holder(node);
}

void node_connect(struct node *node, struct process_id partner, bool supervised, int64_t now)
{
    struct rank_range rank = {(uint32_t)partner.rank, (uint32_t)partner.rank + 1};
    begin(node, now);
    struct membership *membership = membership_of(node, partner.world);
    membership->supervised = supervised;
    membership_add_members(node, membership, rank);
    if (node_termination_of(node, partner) != TERMINATION_NONE)
        node->setup.driver->terminated(node, partner.world, rank, node_termination_of(node, partner));
    node->membership_changed = true;
    settle(node);
}

void node_set_disconnecting(struct node *node, uint64_t world, bool disconnecting)
{
    struct membership *membership = membership_find(node, world);
    if (membership)
        membership->is_disconnecting = disconnecting;
}

void node_disconnect(struct node *node, struct process_id partner, int64_t now)
{
    begin(node, now);
    struct membership *membership = membership_of(node, partner.world);
    quorum_abandon(membership);
    membership_remove_member(node, membership, (uint32_t)partner.rank);
    node->membership_changed = true;
    settle(node);
}

void node_leave(struct node *node, const struct process_id *extra_peer, int64_t now)
{
    begin(node, now);
    if (!node->leaving) {
        node->is_terminating = node->leaving = true;
        gossip_send_leave(node);
    }
    if (extra_peer && node_termination_of(node, *extra_peer) == TERMINATION_NONE)
        gossip_add_temporary_peer(node, *extra_peer);
    settle(node);
}

enum termination_cause node_termination_of(const struct node *node, struct process_id process)
{
    return membership_termination_of(node, process);
}

bool node_may_lack_quorum(const struct node *node)
{
    return quorum_may_be_lacking(node);
}

int64_t node_history_position(const struct node *node)
{
    return gossip_history_position(node);
}

void node_skip_history(struct node *node, uint64_t world, int64_t position)
{
    gossip_skip_history(node, world, position);
}

bool node_gossip_is_flushed(const struct node *node)
{
    return gossip_is_flushed(node);
}
