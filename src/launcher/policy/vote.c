#include "launcher/policy/vote.h"

#include "launcher/policy/rank_state.h"

static void take_minima(struct world *world, const char *payload)
{
    struct link_vote vote;
    memcpy(&vote, payload, sizeof vote);
    if (!world->has_vote_result)
        world->vote_result = vote;
    world->has_vote_result = true;
    for (size_t i = 0; i < LINK_VOTE_NUMBERS; i++)
        if (vote.numbers[i] < world->vote_result.numbers[i])
            world->vote_result.numbers[i] = vote.numbers[i];
}

static void send_result(struct job *job, const struct world *world)
{
    struct link_message result = {.type = LINK_VOTE};
    const struct rank *end = world->ranks + world->size;
    bool has_abstention = false;
    for (const struct rank *voter = world->ranks; voter < end; voter++)
        has_abstention = has_abstention || (voter->ballot != BALLOT_CAST && !rank_is_gone(voter));
    if (!has_abstention && world->has_vote_result) {
        struct agent_message to_all = {
            .type = AGENT_TO_RANK, .rank = every_rank_of(world->id), .link = result};
        job_send_to_all_hosts(job, to_all, &world->vote_result, sizeof world->vote_result);
        return;
    }
    for (const struct rank *voter = world->ranks; voter < end; voter++)
        if (voter->ballot == BALLOT_CAST && !rank_is_gone(voter))
            job_send_to_rank(job, voter, result, &world->vote_result, sizeof world->vote_result);
}

void vote_add(struct job *job, const struct rank *rank, const char *vote)
{
    struct world *world = rank->world;
    if (rank->ballot != BALLOT_OPEN)
        return;
    world->ranks[rank->id.rank].ballot = vote ? BALLOT_CAST : BALLOT_ABSTAINED;
    if (vote)
        take_minima(world, vote);
    world->closed_ballot_count++;
    if (world->closed_ballot_count == world->size)
        send_result(job, world);
}

void vote_reopen(struct world *world)
{
    world->has_vote_result = false;
    world->closed_ballot_count = 0;
    for (uint32_t i = 0; i < world->size; i++)
        world->ranks[i].ballot = BALLOT_OPEN;
}
