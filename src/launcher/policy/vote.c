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

void vote_add(struct job *job, const struct rank *rank, const char *vote)
{
    struct world *world = rank->world;
    if (rank->ballot != BALLOT_OPEN)
        return;
    world->ranks[rank->id.rank].ballot = vote ? BALLOT_CAST : BALLOT_ABSTAINED;
    if (vote)
        take_minima(world, vote);
    world->closed_ballot_count++;
    if (world->closed_ballot_count < world->size)
        return;
    for (const struct rank *voter = world->ranks; voter < world->ranks + world->size; voter++)
        if (voter->ballot == BALLOT_CAST && !rank_is_gone(voter))
            job_send_to_rank(job, voter, (struct link_message){.type = LINK_VOTE}, &world->vote_result,
                             sizeof world->vote_result);
}

void vote_reopen(struct world *world)
{
    world->has_vote_result = false;
    world->closed_ballot_count = 0;
    for (uint32_t i = 0; i < world->size; i++)
        world->ranks[i].ballot = BALLOT_OPEN;
}
