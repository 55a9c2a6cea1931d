#include "ft/protocol/quorum_vote.h"

bool vote_is_majority(const struct membership *membership, struct answer_set *side)
{
    uint32_t doubtful = membership->lately_silent.count;
    uint32_t lowest = membership_next_live(membership, 0);
    uint32_t electorate = membership_count_live(membership) + doubtful;
    uint32_t votes = answer_set_count_live(side, &membership->terminated);
    bool has_lowest =
        answer_set_contains(side, lowest) && !(doubtful && membership->lately_silent.lowest < lowest);
    return 2 * votes > electorate || (2 * votes == electorate && has_lowest);
}

static bool grant_vote(struct node *node, uint32_t candidate)
{
    if (node->voted_until > node->now && node->voted_for != candidate)
        return false;
    node->voted_for = candidate;
    /* As long as the vote is open, and then until its verdict has spread. */
    node->voted_until = node->now + quorum_vote_time(node) + detector_period(node);
    return true;
}

void vote_close(struct quorum_round *quorum)
{
    quorum->state = QUORUM_PINGING;
    answer_set_clear(&quorum->votes);
}

/* Each node votes for one candidate at a time, so two that cannot reach each other do not both find a
 * majority.
 */
bool vote_advance(struct node *node, struct membership *membership)
{
    struct quorum_round *quorum = membership->quorum;
    if (quorum->state == QUORUM_VOTING && node->now > quorum->vote_opened + quorum_vote_time(node)) {
        /* Some who were present may have gone since, so all are pinged again. */
        vote_close(quorum);
        answer_set_clear(&quorum->present);
        answer_set_add(&quorum->present, node_rank(node));
        quorum->began = node->now;
        quorum->all_called_at = NEVER;
        quorum->cursor = 0;
        quorum->next_vote_at = node->now + (int64_t)(quorum_scramble((uint64_t)node->now + node_rank(node)) %
                                                     (uint64_t)quorum_vote_pause(node));
        return false;
    }
    if (quorum->state == QUORUM_PINGING && node->now >= quorum->next_vote_at &&
        grant_vote(node, node_rank(node))) {
        quorum->state = QUORUM_VOTING;
        quorum->vote_opened = node->now;
        quorum->next_burst = node->now;
        quorum->cursor = 0;
        answer_set_add(&quorum->votes, node_rank(node));
    }
    /* Counting takes time, and most answers cannot tip the balance. */
    return 2 * quorum->votes.total + membership->terminated.total >= node->setup.size &&
           vote_is_majority(membership, &quorum->votes);
}

void vote_on_request(struct node *node, const struct datagram *request)
{
    struct quorum_round *quorum = node->memberships->quorum;
    /* Candidates that keep splitting the votes could go on for long, so the higher ones wait. */
    if (quorum && request->from.rank < node_rank(node))
        quorum->next_vote_at = node->now + quorum_vote_pause(node);
    if (grant_vote(node, (uint32_t)request->from.rank))
        node_answer(node, request, DATAGRAM_VOTE);
}
