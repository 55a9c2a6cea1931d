#include "ft/protocol/quorum.h"

#include "base/memory.h"
#include "ft/protocol/failure_detector.h"
#include "ft/protocol/gossip_facts.h"

#include <stdlib.h>

enum { BURST = 256 }; /* datagrams a millisecond, so that the answers do not overflow the socket */

static bool is_own(const struct node *node, const struct membership *membership)
{
    return membership == node->memberships;
}

static bool needs_vote(const struct node *node, const struct membership *membership)
{
    return is_own(node, membership) && node->setup.rule == PARTITION_MAJORITY;
}

static uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

/* Many may suspect at once. The number of those who have begun doubles with each step of time, and the first
 * call keeps the others from making one. */
static int64_t earliest_start(const struct node *node, const struct membership *membership)
{
    int levels = 32 - __builtin_clz(node->setup.size);
    int level = __builtin_ctzll(scramble(node_rank(node)) | UINT64_C(1) << levels);
    int64_t start =
        membership->heard + node->setup.timeout / 2 + node->setup.timeout / 4 / levels * (levels - level);
    return is_own(node, membership) && node->deferring_until > start ? node->deferring_until : start;
}

static void begin(struct node *node, struct membership *membership)
{
    membership->quorum = memory_allocate(sizeof *membership->quorum);
    *membership->quorum = (struct quorum_round){.began = node->now, .next_burst = node->now};
    if (is_own(node, membership))
        rank_set_add(&membership->quorum->present, node_rank(node), node_rank(node) + 1);
}

void quorum_abandon(struct membership *membership)
{
    if (!membership->quorum)
        return;
    rank_set_clear(&membership->quorum->present);
    rank_set_clear(&membership->quorum->pledged);
    free(membership->quorum);
    membership->quorum = NULL;
}

static uint32_t count_live(const struct membership *membership, const struct rank_set *set)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->run_count; i++)
        for (struct rank_range gap = {0, set->runs[i].first};
             gap = rank_set_next_gap(&membership->ended, gap.end, set->runs[i].end), gap.first < gap.end;)
            count += gap.end - gap.first;
    return count;
}

static bool is_majority(const struct membership *membership, const struct rank_set *side)
{
    uint32_t doubtful = membership->lately_silent.count, lowest = membership_next_live(membership, 0);
    uint32_t electorate = count_live(membership, &membership->members) + doubtful,
             votes = count_live(membership, side);
    bool has_lowest =
        rank_set_contains(side, lowest) && !(doubtful && membership->lately_silent.lowest < lowest);
    return 2 * votes > electorate || (2 * votes == electorate && has_lowest);
}

/* Calls those who have not answered, or asks those who have for their pledge. */
static void send_burst(struct node *node, const struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    uint32_t span = membership->members.runs[membership->members.run_count - 1].end,
             stride = membership_stride(span);
    bool credible = quorum->called && 8 * (uint64_t)quorum->present.total >= quorum->called;
    for (int sent = 0; sent < BURST && quorum->cursor < span; quorum->cursor++) {
        uint32_t rank = (uint32_t)((uint64_t)quorum->cursor * stride % span);
        bool present = rank_set_contains(&quorum->present, rank);
        if (!membership_is_live(membership, rank) || rank_set_contains(&quorum->pledged, rank) ||
            (present && !quorum->ballot_opened))
            continue;
        node_say(node, present ? DATAGRAM_VOTE_REQUEST : DATAGRAM_QUORUM_PING,
                 membership_member(membership, rank), present ? quorum->ballot_opened : quorum->began,
                 node->setup.self, credible ? DATAGRAM_CREDIBLE : 0);
        sent++;
    }
    quorum->called = quorum->cursor > quorum->called ? quorum->cursor : quorum->called;
    quorum->cursor = quorum->cursor >= span ? 0 : quorum->cursor;
    quorum->next_burst = node->now + (quorum->cursor ? MILLISECOND : detector_period(node) / 2);
}

static void sentence(struct node *node, struct membership *membership, struct rank_range ranks)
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

static void sentence_absent(struct node *node, struct membership *membership)
{
    for (uint32_t i = 0; i < membership->members.run_count; i++)
        for (struct rank_range gap = {0, membership->members.runs[i].first};
             gap = rank_set_next_gap(&membership->quorum->present, gap.end, membership->members.runs[i].end),
                               gap.first < gap.end;)
            sentence(node, membership, gap);
}

static bool pledge(struct node *node, uint32_t judge)
{
    if (node->pledged_until > node->now && node->pledged_to != judge)
        return false;
    node->pledged_to = judge;
    /* As long as the ballot is open, and then until its verdict has spread. */
    node->pledged_until = node->now + node->setup.timeout / 4 + detector_period(node);
    return true;
}

static void close_ballot(struct quorum_round *quorum)
{
    quorum->ballot_opened = 0;
    rank_set_clear(&quorum->pledged);
}

/* Each node pledges to one judge at a time, so two that cannot hear each other do not both find a majority.
 */
static bool wins_vote(struct node *node, struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    int64_t timeout = node->setup.timeout;
    if (quorum->ballot_opened && node->now > quorum->ballot_opened + timeout / 4) {
        /* Some who were present may have gone since, so the roll is called again. */
        close_ballot(quorum);
        rank_set_clear(&quorum->present);
        rank_set_add(&quorum->present, node_rank(node), node_rank(node) + 1);
        quorum->began = node->now;
        quorum->ballot_at =
            node->now + (int64_t)(scramble((uint64_t)node->now + node_rank(node)) % (uint64_t)timeout);
        return false;
    }
    if (!quorum->ballot_opened && node->now >= quorum->ballot_at && pledge(node, node_rank(node))) {
        quorum->ballot_opened = quorum->next_burst = node->now;
        quorum->cursor = 0;
        rank_set_add(&quorum->pledged, node_rank(node), node_rank(node) + 1);
    }
    /* Counting takes time, and most answers cannot tip the balance. */
    return 2 * quorum->pledged.total + membership->ended.total >= node->setup.size &&
           is_majority(membership, &quorum->pledged);
}

static void lose(struct node *node, const struct membership *membership)
{
    const struct rank_set *present = &membership->quorum->present;
    for (uint32_t rank = 0; (rank = rank_set_next_inside(present, rank)) != RANK_NONE; rank++)
        if (rank != node_rank(node))
            node_say(node, DATAGRAM_DOUBT, membership_member(membership, rank), 0, node->setup.self, 0);
    node_expel(node, TERMINATION_NO_QUORUM);
}

/* Where no vote is held, a node that hears few others waits, since it may be the one that is deaf. */
static int64_t caution(const struct node *node, const struct membership *membership)
{
    if (!is_own(node, membership))
        return node->setup.timeout;
    if (needs_vote(node, membership))
        return 0;
    /* Some who answered may have ended since. Counting takes time, so the bound comes first. */
    const struct rank_set *present = &membership->quorum->present;
    bool hears_half = 2 * present->total + membership->ended.total >= node->setup.size &&
                      2 * count_live(membership, present) + membership->ended.total >= node->setup.size;
    return hears_half ? 0 : node->setup.timeout;
}

static void judge(struct node *node, struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    int64_t timeout = node->setup.timeout, time = node->now - caution(node, membership);
    /* The suspect's silence began within a period of its last answer; that of the others counts from the
     * call. */
    bool all_due = time >= quorum->began + timeout;
    bool suspect_due = membership->suspects && !quorum->has_sentenced &&
                       time >= membership->heard + detector_period(node) + timeout &&
                       time >= quorum->began + timeout / 8;
    if (!all_due && !suspect_due)
        return;
    if (needs_vote(node, membership) && !quorum->ballot_opened &&
        !is_majority(membership, &quorum->present)) {
        if (all_due)
            lose(node, membership);
        return;
    }
    if (needs_vote(node, membership) && !wins_vote(node, membership))
        return;
    close_ballot(quorum);
    quorum->has_sentenced = true;
    if (!all_due) {
        sentence(node, membership, (struct rank_range){membership->target, membership->target + 1});
        return;
    }
    sentence_absent(node, membership);
    quorum_abandon(membership);
}

static bool is_moot(const struct node *node, const struct membership *membership)
{
    const struct quorum_round *quorum = membership->quorum;
    if (node->leaving || !membership->members.total)
        return true;
    if (!membership->suspects && !quorum->has_sentenced && !quorum->is_forced)
        return true;
    return quorum->present.total + membership->ended.total >= membership->members.total &&
           count_live(membership, &quorum->present) == count_live(membership, &membership->members);
}

void quorum_settle(struct node *node, struct membership *membership)
{
    if (!membership->quorum && !membership->suspects && node->now > membership->lately_silent.until)
        membership->lately_silent.count = 0;
    if (!membership->quorum && membership->suspects && !node->leaving &&
        node->now >= earliest_start(node, membership))
        begin(node, membership);
    if (membership->quorum && is_moot(node, membership))
        quorum_abandon(membership);
    if (membership->quorum)
        judge(node, membership);
    if (membership->quorum && membership->quorum->next_burst <= node->now)
        send_burst(node, membership);
    if (membership->quorum)
        node_wake_by(node, membership->quorum->next_burst);
    else if (membership->suspects && !node->leaving && earliest_start(node, membership) > node->now)
        node_wake_by(node, earliest_start(node, membership));
}

static void hear_roll(struct node *node, const struct datagram *roll)
{
    struct membership *own = node->memberships;
    node_answer(node, roll, DATAGRAM_QUORUM_ACK);
    bool respected = node->setup.rule == PARTITION_MAJORITY || roll->flags & DATAGRAM_CREDIBLE;
    if (roll->from.world != own->world || !respected || node->setup.timeout == NEVER)
        return;
    if (own->quorum && (own->quorum->is_forced || roll->from.rank > node_rank(node)))
        return;
    quorum_abandon(own);
    /* Once for each suspicion, or calls that come to nothing could put this node's own off for ever. */
    if (node->deferring_until < own->heard + node->setup.timeout / 2 || !own->suspects)
        node->deferring_until = node->now + node->setup.timeout + node->setup.timeout / 4;
}

static void hear_answer(struct node *node, const struct datagram *answer)
{
    struct membership *membership = membership_find(node, answer->from.world);
    struct quorum_round *quorum = membership ? membership->quorum : NULL;
    uint32_t rank = (uint32_t)answer->from.rank;
    if (!quorum || !membership_is_live(membership, rank))
        return;
    if (answer->kind == DATAGRAM_VOTE && quorum->ballot_opened && answer->value == quorum->ballot_opened)
        rank_set_add(&quorum->pledged, rank, rank + 1);
    if (answer->kind != DATAGRAM_QUORUM_ACK || answer->value != quorum->began)
        return;
    rank_set_add(&quorum->present, rank, rank + 1);
    if (rank == membership->target && membership->heard < quorum->began) {
        membership->heard = quorum->began;
        membership->suspects = false;
    }
}

void quorum_hear(struct node *node, const struct datagram *datagram)
{
    struct membership *own = node->memberships;
    if (datagram->kind == DATAGRAM_QUORUM_PING) {
        hear_roll(node, datagram);
    } else if (datagram_is_answer(datagram)) {
        hear_answer(node, datagram);
    } else if (datagram->from.world != own->world || node->setup.timeout == NEVER) {
        return;
    } else if (datagram->kind == DATAGRAM_VOTE_REQUEST) {
        /* Judges that keep splitting the pledges could go on for long, so the higher ones wait. */
        if (own->quorum && datagram->from.rank < node_rank(node))
            own->quorum->ballot_at = node->now + node->setup.timeout;
        if (pledge(node, (uint32_t)datagram->from.rank))
            node_answer(node, datagram, DATAGRAM_VOTE);
    } else {
        if (!own->quorum)
            begin(node, own);
        own->quorum->is_forced = true;
    }
}

bool node_may_lack_quorum(const struct node *node)
{
    const struct membership *own = node->memberships;
    return own->quorum && own->quorum->is_forced && !is_majority(own, &own->quorum->present);
}
