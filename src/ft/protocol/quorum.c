#include "ft/protocol/quorum.h"

#include "base/memory.h"
#include "ft/protocol/gossip_apply.h"
#include "ft/protocol/quorum_vote.h"

#include <stdlib.h>

enum { CREDIBLE_ONE_IN = 8 }; /* with fewer answers than this, the fault may be in its own receiving */

static bool is_own(const struct node *node, const struct membership *membership)
{
    return membership == node->memberships;
}

static bool needs_vote(const struct node *node, const struct membership *membership)
{
    return is_own(node, membership) && node->setup.rule == PARTITION_MAJORITY;
}

/* Many may suspect at once. The number of those who have begun doubles with each step of time, and the first
 * round keeps the others from starting one. */
static int64_t earliest_start(const struct node *node, const struct membership *membership)
{
    int levels = 32 - __builtin_clz(node->setup.size);
    int level = __builtin_ctzll(quorum_scramble(node_rank(node)) | UINT64_C(1) << levels);
    int64_t start = membership->last_acked_ping + detector_suspicion_time(node) +
                    quorum_stagger(node) / levels * (levels - level);
    return is_own(node, membership) && node->deferring_until > start ? node->deferring_until : start;
}

static void begin(struct node *node, struct membership *membership)
{
    membership->quorum = memory_allocate(sizeof *membership->quorum);
    *membership->quorum =
        (struct quorum_round){.began = node->now, .all_called_at = NEVER, .next_burst = node->now};
    if (is_own(node, membership))
        answer_set_add(&membership->quorum->present, node_rank(node));
}

void quorum_abandon(struct membership *membership)
{
    if (!membership->quorum)
        return;
    answer_set_clear(&membership->quorum->present);
    answer_set_clear(&membership->quorum->votes);
    free(membership->quorum);
    membership->quorum = NULL;
}

/* Pings those who have not answered, or asks those who have for their vote. */
static void send_burst(struct node *node, const struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    uint32_t span = membership->members.runs[membership->members.run_count - 1].end,
             stride = membership_stride(span);
    /* Where a sweep takes time, each round begins at another place, so that together they soon reach every
     * watcher. */
    uint32_t start = span > NODE_BURST ? node_rank(node) : 0;
    bool credible = quorum->called && CREDIBLE_ONE_IN * (uint64_t)quorum->present.total >= quorum->called;
    for (int sent = 0; sent < NODE_BURST && quorum->cursor < span; quorum->cursor++) {
        uint32_t rank = (uint32_t)((start + (uint64_t)quorum->cursor * stride) % span);
        bool present = answer_set_contains(&quorum->present, rank);
        if (!membership_is_live(membership, rank) || answer_set_contains(&quorum->votes, rank) ||
            (present && quorum->state == QUORUM_PINGING))
            continue;
        node_send(node, present ? DATAGRAM_VOTE_REQUEST : DATAGRAM_QUORUM_PING,
                  membership_member(membership, rank), present ? quorum->vote_opened : quorum->began,
                  node->setup.self, credible ? DATAGRAM_CREDIBLE : 0);
        sent++;
    }
    quorum->called = quorum->cursor > quorum->called ? quorum->cursor : quorum->called;
    if (quorum->cursor >= span && quorum->all_called_at == NEVER)
        quorum->all_called_at = node->now;
    quorum->cursor = quorum->cursor >= span ? 0 : quorum->cursor;
    quorum->next_burst = node->now + (quorum->cursor ? MILLISECOND : detector_period(node) / 2);
}

static void declare_failed(struct node *node, struct membership *membership, struct rank_range ranks)
{
    bool by_launcher =
        is_own(node, membership) ? node->setup.rule == PARTITION_ANCHOR : membership->supervised;
    node->informant = node->setup.self;
    if (membership->entered && !is_own(node, membership))
        membership_set_terminated(node, membership, ranks, TERMINATION_FINALIZED);
    else if (!by_launcher)
        facts_learn(node, fact_of_termination(membership->world, ranks, TERMINATION_SILENCE));
    else
        for (uint32_t rank = ranks.first; rank < ranks.end; rank++)
            if (membership_is_live(membership, rank))
                node->setup.driver->accuse(node, membership_member(membership, rank));
}

static void declare_absent_failed(struct node *node, struct membership *membership)
{
    const struct answer_set *present = &membership->quorum->present;
    for (uint32_t i = 0; i < membership->members.run_count; i++) {
        struct rank_range run = membership->members.runs[i];
        struct rank_range absent = answer_set_next_gap(present, run.first, run.end);
        for (; absent.first < absent.end; absent = answer_set_next_gap(present, absent.end, run.end))
            declare_failed(node, membership, absent);
    }
}

static void give_up(struct node *node, const struct membership *membership)
{
    const struct answer_set *present = &membership->quorum->present;
    for (uint32_t rank = 0; rank < node->setup.size; rank++)
        if (rank != node_rank(node) && answer_set_contains(present, rank))
            node_send(node, DATAGRAM_NO_QUORUM, membership_member(membership, rank), 0, node->setup.self, 0);
    node_expel(node, TERMINATION_NO_QUORUM);
}

/* Where no vote is held, a node that gets few answers waits, since the fault may be in its own receiving. */
static int64_t extra_wait(const struct node *node, const struct membership *membership)
{
    if (!is_own(node, membership))
        return node->setup.timeout;
    if (needs_vote(node, membership))
        return 0;
    /* Some who answered may have terminated since. Counting takes time, so the bound comes first. */
    struct answer_set *present = &membership->quorum->present;
    bool reaches_half =
        2 * present->total + membership->terminated.total >= node->setup.size &&
        2 * answer_set_count_live(present, &membership->terminated) + membership->terminated.total >=
            node->setup.size;
    return reaches_half ? 0 : node->setup.timeout + node_sweep_time(node->setup.size);
}

static void decide_if_due(struct node *node, struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    int64_t timeout = node->setup.timeout;
    int64_t time = node->now - extra_wait(node, membership);
    /* The suspect's silence began within a period of its last answer; that of the others counts from the
     * last call. */
    bool all_due = time - timeout >= quorum->all_called_at;
    bool suspect_due = membership->suspects && !quorum->has_declared_suspect &&
                       time >= membership->last_acked_ping + detector_period(node) + timeout &&
                       time >= quorum->began + quorum_answer_time(node);
    if (!all_due && !suspect_due)
        return;
    if (needs_vote(node, membership) && quorum->state == QUORUM_PINGING &&
        !vote_is_majority(membership, &quorum->present)) {
        if (all_due)
            give_up(node, membership);
        return;
    }
    if (needs_vote(node, membership) && !vote_advance(node, membership))
        return;
    vote_close(quorum);
    quorum->has_declared_suspect = true;
    if (!all_due) {
        declare_failed(node, membership, (struct rank_range){membership->target, membership->target + 1});
        return;
    }
    declare_absent_failed(node, membership);
    quorum_abandon(membership);
}

static bool is_needless(const struct node *node, const struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    if (node->leaving || !membership->members.total)
        return true;
    if (!membership->suspects && !quorum->has_declared_suspect && !quorum->is_forced)
        return true;
    return quorum->present.total + membership->terminated.total >= membership->members.total &&
           answer_set_count_live(&quorum->present, &membership->terminated) ==
               membership_count_live(membership);
}

void quorum_settle(struct node *node, struct membership *membership)
{
    if (!membership->quorum && !membership->suspects && node->now > membership->lately_silent.until)
        membership->lately_silent.count = 0;
    if (!membership->quorum && membership->suspects && !node->leaving &&
        node->now >= earliest_start(node, membership))
        begin(node, membership);
    if (membership->quorum && is_needless(node, membership))
        quorum_abandon(membership);
    if (membership->quorum)
        decide_if_due(node, membership);
    if (membership->quorum && membership->quorum->next_burst <= node->now)
        send_burst(node, membership);
    if (membership->quorum)
        node_wake_by(node, membership->quorum->next_burst);
    else if (membership->suspects && !node->leaving && earliest_start(node, membership) > node->now)
        node_wake_by(node, earliest_start(node, membership));
}

static void on_quorum_ping(struct node *node, const struct datagram *ping)
{
    struct membership *own = node->memberships;
    node_answer(node, ping, DATAGRAM_QUORUM_ACK);
    bool respected = node->setup.rule == PARTITION_MAJORITY || ping->flags & DATAGRAM_CREDIBLE;
    if (ping->from.world != own->world || !respected || node->setup.timeout == NEVER)
        return;
    if (own->quorum && (own->quorum->is_forced || ping->from.rank > node_rank(node)))
        return;
    quorum_abandon(own);
    /* Once for each suspicion, or rounds that come to nothing could put this node's own off for ever. */
    if (node->deferring_until < own->last_acked_ping + detector_suspicion_time(node) || !own->suspects)
        node->deferring_until = node->now + quorum_deferral(node);
}

static void on_answer(struct node *node, const struct datagram *answer)
{
    struct membership *membership = membership_find(node, answer->from.world);
    struct quorum_round *quorum = membership ? membership->quorum : NULL;
    uint32_t rank = (uint32_t)answer->from.rank;
    if (!quorum || !membership_is_live(membership, rank))
        return;
    if (answer->kind == DATAGRAM_VOTE && quorum->state == QUORUM_VOTING &&
        answer->value == quorum->vote_opened)
        answer_set_add(&quorum->votes, rank);
    if (answer->kind != DATAGRAM_QUORUM_ACK || answer->value != quorum->began)
        return;
    answer_set_add(&quorum->present, rank);
    if (rank == membership->target && membership->last_acked_ping < quorum->began) {
        membership->last_acked_ping = quorum->began;
        membership->suspects = false;
    }
}

void quorum_receive(struct node *node, const struct datagram *datagram)
{
    struct membership *own = node->memberships;
    if (datagram->kind == DATAGRAM_QUORUM_PING) {
        on_quorum_ping(node, datagram);
    } else if (datagram_is_answer(datagram)) {
        on_answer(node, datagram);
    } else if (datagram->from.world != own->world || node->setup.timeout == NEVER) {
        return;
    } else if (datagram->kind == DATAGRAM_VOTE_REQUEST) {
        vote_on_request(node, datagram);
    } else {
        if (!own->quorum)
            begin(node, own);
        own->quorum->is_forced = true;
    }
}

bool quorum_may_be_lacking(const struct node *node)
{
    const struct membership *own = node->memberships;
    return own->quorum && own->quorum->is_forced && !vote_is_majority(own, &own->quorum->present);
}
