#include "launcher/policy/successive_programs.h"

#include "launcher/policy/address_exchange.h"
#include "launcher/policy/connected_worlds.h"
#include "launcher/policy/name_service.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/rank_termination.h"

static void begin_next_program(struct job *job, struct world *world)
{
    world->program_index++;
    address_exchange_reopen(world);
    for (struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
        if (!rank_is_gone(rank))
            continue;
        if (rank->cause == TERMINATION_FINALIZED)
            rank_termination_on_missed_program(job, rank, 0);
        if (!world_is_terminating(world))
            address_exchange_add(job, rank, NULL);
    }
}

void successive_programs_on_hello(struct job *job, struct rank *rank, unsigned earlier_count)
{
    rank->program_index = earlier_count;
    name_service_remove_rank(job, rank);
    connected_worlds_remove_rank(job, rank);
    /* The order to terminate has passed over a rank that was between two programs. */
    if (world_is_terminating(rank->world))
        job_send_to_host(job, rank->host, (struct agent_message){.type = AGENT_KILL, .rank = rank->id}, NULL,
                         0);
    else if (earlier_count > rank->world->program_index)
        begin_next_program(job, rank->world);
}

void successive_programs_on_singleton(struct job *job, const struct rank *rank)
{
    if (job->has_warned_of_singleton || world_is_terminating(rank->world))
        return;
    job->has_warned_of_singleton = true;
    job_print(
        job,
        "a rank has started a second MPI program, which runs as a job of one rank; --successive-programs "
        "runs it on all %u, and --on-singleton off silences this",
        rank->world->size);
}
