#include "ft/census.h"

#include "base/memory.h"
#include "ft/detector.h"
#include "ft/facts.h"

#include <stdlib.h>

enum { BURST = 256 }; /* datagrams a millisecond, so that the answers do not overflow the socket */

static bool is_own(const struct node *node, const struct circle *circle)
{
    return circle == node->circles;
}

static bool needs_vote(const struct node *node, const struct circle *circle)
{
    return is_own(node, circle) && node->setup.rule == PARTITION_MAJORITY;
}

static uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

/* Many may suspect at once. The number of those who have begun doubles with each step of time, and the first
 * call keeps the others from making one. */
static int64_t earliest_start(const struct node *node, const struct circle *circle)
{
    int levels = 32 - __builtin_clz(node->setup.size);
    int level = __builtin_ctzll(scramble(node_rank(node)) | UINT64_C(1) << levels);
    int64_t start =
        circle->heard + node->setup.timeout / 2 + node->setup.timeout / 4 / levels * (levels - level);
    return is_own(node, circle) && node->deferring_until > start ? node->deferring_until : start;
}

static void begin(struct node *node, struct circle *circle)
{
    circle->census = memory_allocate(sizeof *circle->census);
    *circle->census = (struct census){.began = node->now, .next_burst = node->now};
    if (is_own(node, circle))
        ranks_add(&circle->census->present, node_rank(node), node_rank(node) + 1);
}

void census_abandon(struct circle *circle)
{
    if (!circle->census)
        return;
    ranks_clear(&circle->census->present);
    ranks_clear(&circle->census->pledged);
    free(circle->census);
    circle->census = NULL;
}

static uint32_t count_live(const struct circle *circle, const struct ranks *set)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->run_count; i++)
        for (struct run gap = {0, set->runs[i].first};
             gap = ranks_next_gap(&circle->ended, gap.end, set->runs[i].end), gap.first < gap.end;)
            count += gap.end - gap.first;
    return count;
}

static bool is_majority(const struct circle *circle, const struct ranks *side)
{
    uint32_t doubtful = circle->lately_silent.count, lowest = circle_next_live(circle, 0);
    uint32_t electorate = count_live(circle, &circle->members) + doubtful, votes = count_live(circle, side);
    bool has_lowest = ranks_contain(side, lowest) && !(doubtful && circle->lately_silent.lowest < lowest);
    return 2 * votes > electorate || (2 * votes == electorate && has_lowest);
}

/* Calls those who have not answered, or asks those who have for their pledge. */
static void send_burst(struct node *node, const struct circle *circle)
{
    struct census *census = circle->census;
    uint32_t span = circle->members.runs[circle->members.run_count - 1].end, stride = circle_stride(span);
    bool credible = census->called && 8 * (uint64_t)census->present.total >= census->called;
    for (int sent = 0; sent < BURST && census->cursor < span; census->cursor++) {
        uint32_t rank = (uint32_t)((uint64_t)census->cursor * stride % span);
        bool present = ranks_contain(&census->present, rank);
        if (!circle_is_live(circle, rank) || ranks_contain(&census->pledged, rank) ||
            (present && !census->ballot_opened))
            continue;
        node_say(node, present ? DATAGRAM_BALLOT : DATAGRAM_ROLL, circle_member(circle, rank),
                 present ? census->ballot_opened : census->began, node->setup.self,
                 credible ? DATAGRAM_CREDIBLE : 0);
        sent++;
    }
    census->called = census->cursor > census->called ? census->cursor : census->called;
    census->cursor = census->cursor >= span ? 0 : census->cursor;
    census->next_burst = node->now + (census->cursor ? MILLISECOND : detector_period(node) / 2);
}

static void sentence(struct node *node, struct circle *circle, struct run ranks)
{
    bool by_launcher = is_own(node, circle) ? node->setup.rule == PARTITION_ANCHOR : circle->supervised;
    node->informant = node->setup.self;
    if (circle->entered && !is_own(node, circle))
        circle_note_fate(node, circle, ranks, FATE_FINALIZED);
    else if (!by_launcher)
        facts_learn(node, fact_of_fate(circle->world, ranks, FATE_SILENT));
    else
        for (uint32_t rank = ranks.first; rank < ranks.end; rank++)
            if (circle_is_live(circle, rank))
                node->setup.driver->accuse(node, circle_member(circle, rank));
}

static void sentence_absent(struct node *node, struct circle *circle)
{
    for (uint32_t i = 0; i < circle->members.run_count; i++)
        for (struct run gap = {0, circle->members.runs[i].first};
             gap = ranks_next_gap(&circle->census->present, gap.end, circle->members.runs[i].end),
                        gap.first < gap.end;)
            sentence(node, circle, gap);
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

static void close_ballot(struct census *census)
{
    census->ballot_opened = 0;
    ranks_clear(&census->pledged);
}

/* Each node pledges to one judge at a time, so two that cannot hear each other do not both find a majority.
 */
static bool wins_vote(struct node *node, struct circle *circle)
{
    struct census *census = circle->census;
    int64_t timeout = node->setup.timeout;
    if (census->ballot_opened && node->now > census->ballot_opened + timeout / 4) {
        /* Some who were present may have gone since, so the roll is called again. */
        close_ballot(census);
        ranks_clear(&census->present);
        ranks_add(&census->present, node_rank(node), node_rank(node) + 1);
        census->began = node->now;
        census->ballot_at =
            node->now + (int64_t)(scramble((uint64_t)node->now + node_rank(node)) % (uint64_t)timeout);
        return false;
    }
    if (!census->ballot_opened && node->now >= census->ballot_at && pledge(node, node_rank(node))) {
        census->ballot_opened = census->next_burst = node->now;
        census->cursor = 0;
        ranks_add(&census->pledged, node_rank(node), node_rank(node) + 1);
    }
    /* Counting takes time, and most answers cannot tip the balance. */
    return 2 * census->pledged.total + circle->ended.total >= node->setup.size &&
           is_majority(circle, &census->pledged);
}

static void lose(struct node *node, const struct circle *circle)
{
    const struct ranks *present = &circle->census->present;
    for (uint32_t rank = 0; (rank = ranks_next_inside(present, rank)) != RANKS_NONE; rank++)
        if (rank != node_rank(node))
            node_say(node, DATAGRAM_DOUBT, circle_member(circle, rank), 0, node->setup.self, 0);
    node_expel(node, EXPELLED_OUTVOTED);
}

/* Where no vote is held, a node that hears few others waits, since it may be the one that is deaf. */
static int64_t caution(const struct node *node, const struct circle *circle)
{
    if (!is_own(node, circle))
        return node->setup.timeout;
    if (needs_vote(node, circle))
        return 0;
    /* Some who answered may have ended since. Counting takes time, so the bound comes first. */
    const struct ranks *present = &circle->census->present;
    bool hears_half = 2 * present->total + circle->ended.total >= node->setup.size &&
                      2 * count_live(circle, present) + circle->ended.total >= node->setup.size;
    return hears_half ? 0 : node->setup.timeout;
}

static void judge(struct node *node, struct circle *circle)
{
    struct census *census = circle->census;
    int64_t timeout = node->setup.timeout, time = node->now - caution(node, circle);
    /* The suspect's silence began within a period of its last answer; that of the others counts from the
     * call. */
    bool all_due = time >= census->began + timeout;
    bool suspect_due = circle->suspects && !census->has_sentenced &&
                       time >= circle->heard + detector_period(node) + timeout &&
                       time >= census->began + timeout / 8;
    if (!all_due && !suspect_due)
        return;
    if (needs_vote(node, circle) && !census->ballot_opened && !is_majority(circle, &census->present)) {
        if (all_due)
            lose(node, circle);
        return;
    }
    if (needs_vote(node, circle) && !wins_vote(node, circle))
        return;
    close_ballot(census);
    census->has_sentenced = true;
    if (!all_due) {
        sentence(node, circle, (struct run){circle->target, circle->target + 1});
        return;
    }
    sentence_absent(node, circle);
    census_abandon(circle);
}

static bool is_moot(const struct node *node, const struct circle *circle)
{
    const struct census *census = circle->census;
    if (node->leaving || !circle->members.total)
        return true;
    if (!circle->suspects && !census->has_sentenced && !census->is_forced)
        return true;
    return census->present.total + circle->ended.total >= circle->members.total &&
           count_live(circle, &census->present) == count_live(circle, &circle->members);
}

void census_settle(struct node *node, struct circle *circle)
{
    if (!circle->census && !circle->suspects && node->now > circle->lately_silent.until)
        circle->lately_silent.count = 0;
    if (!circle->census && circle->suspects && !node->leaving && node->now >= earliest_start(node, circle))
        begin(node, circle);
    if (circle->census && is_moot(node, circle))
        census_abandon(circle);
    if (circle->census)
        judge(node, circle);
    if (circle->census && circle->census->next_burst <= node->now)
        send_burst(node, circle);
    if (circle->census)
        node_wake_by(node, circle->census->next_burst);
    else if (circle->suspects && !node->leaving && earliest_start(node, circle) > node->now)
        node_wake_by(node, earliest_start(node, circle));
}

static void hear_roll(struct node *node, const struct datagram *roll)
{
    struct circle *own = node->circles;
    node_answer(node, roll, DATAGRAM_PRESENT);
    bool respected = node->setup.rule == PARTITION_MAJORITY || roll->flags & DATAGRAM_CREDIBLE;
    if (roll->from.world != own->world || !respected || node->setup.timeout == NEVER)
        return;
    if (own->census && (own->census->is_forced || roll->from.rank > node_rank(node)))
        return;
    census_abandon(own);
    /* Once for each suspicion, or calls that come to nothing could put this node's own off for ever. */
    if (node->deferring_until < own->heard + node->setup.timeout / 2 || !own->suspects)
        node->deferring_until = node->now + node->setup.timeout + node->setup.timeout / 4;
}

static void hear_answer(struct node *node, const struct datagram *answer)
{
    struct circle *circle = circle_find(node, answer->from.world);
    struct census *census = circle ? circle->census : NULL;
    uint32_t rank = (uint32_t)answer->from.rank;
    if (!census || !circle_is_live(circle, rank))
        return;
    if (answer->kind == DATAGRAM_PLEDGE && census->ballot_opened && answer->value == census->ballot_opened)
        ranks_add(&census->pledged, rank, rank + 1);
    if (answer->kind != DATAGRAM_PRESENT || answer->value != census->began)
        return;
    ranks_add(&census->present, rank, rank + 1);
    if (rank == circle->target && circle->heard < census->began) {
        circle->heard = census->began;
        circle->suspects = false;
    }
}

void census_hear(struct node *node, const struct datagram *datagram)
{
    struct circle *own = node->circles;
    if (datagram->kind == DATAGRAM_ROLL) {
        hear_roll(node, datagram);
    } else if (datagram_is_answer(datagram)) {
        hear_answer(node, datagram);
    } else if (datagram->from.world != own->world || node->setup.timeout == NEVER) {
        return;
    } else if (datagram->kind == DATAGRAM_BALLOT) {
        /* Judges that keep splitting the pledges could go on for long, so the higher ones wait. */
        if (own->census && datagram->from.rank < node_rank(node))
            own->census->ballot_at = node->now + node->setup.timeout;
        if (pledge(node, (uint32_t)datagram->from.rank))
            node_answer(node, datagram, DATAGRAM_PLEDGE);
    } else {
        if (!own->census)
            begin(node, own);
        own->census->is_forced = true;
    }
}

bool node_is_in_doubt(const struct node *node)
{
    const struct circle *own = node->circles;
    return own->census && own->census->is_forced && !is_majority(own, &own->census->present);
}
