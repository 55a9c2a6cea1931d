#include "launcher/policy/job.h"

#include "launcher/common/text.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

struct world *job_find_world(const struct job *job, uint64_t id)
{
    struct world *world;
    HASH_FIND(hh, job->worlds, &id, sizeof id, world);
    return world;
}

struct rank *job_find_rank(const struct job *job, struct process_id id)
{
    struct world *world = job_find_world(job, id.world);
    return world && id.rank < world->size ? &world->ranks[id.rank] : NULL;
}

struct rank *job_find_rank_on_host(const struct job *job, uint32_t host, struct process_id id)
{
    struct rank *rank = job_find_rank(job, id);
    return rank && rank->host->index == host ? rank : NULL;
}

static void list_ranks_by_host(const struct job *job, struct world *world)
{
    world->known_host_count = job->host_count;
    world->first_by_host = memory_zeroed(job->host_count, sizeof(struct rank *));
    for (uint32_t i = world->size; i > 0; i--) {
        struct rank *rank = &world->ranks[i - 1];
        rank->next_on_host = world->first_by_host[rank->host->index];
        world->first_by_host[rank->host->index] = rank;
        if (!rank->next_on_host)
            world->used_host_count++;
    }
}

struct world *job_add_world(struct job *job, const uint32_t *placement, uint32_t size)
{
    struct world *world = memory_allocate(sizeof *world);
    *world = (struct world){.number = job->worlds ? job->world_count : 0,
                            .serial = job->world_count,
                            .size = size,
                            .live_count = size,
                            .ranks = memory_zeroed(size, sizeof *world->ranks),
                            .state = WORLD_RUNNING,
                            .addresses = memory_zeroed(size, sizeof *world->addresses),
                            .has_address = memory_zeroed(size, sizeof *world->has_address),
                            .missing_address_count = size};
    job->setup.driver->random_bytes(job, &world->id, sizeof world->id);
    world->id |= 1; /* world 0 stands for the launcher, or for all worlds */
    for (uint32_t i = 0; i < size; i++)
        world->ranks[i] = (struct rank){
            .id = {world->id, i}, .world = world, .host = &job->hosts[placement[i]], .state = RANK_STARTED};
    list_ranks_by_host(job, world);
    HASH_ADD(hh, job->worlds, id, sizeof world->id, world);
    job->world_count++;
    job->live_count += size;
    return world;
}

void job_remove_world(struct job *job, struct world *world)
{
    for (uint32_t i = 0; i < world->size; i++) {
        free(world->ranks[i].deadlock.report);
        free(world->ranks[i].explanation);
        free(world->ranks[i].report.from_rank);
        free(world->ranks[i].report.from_agent);
    }
    HASH_DEL(job->worlds, world);
    byte_buffer_clear(&world->pmix_fence_data);
    launch_plan_clear(&world->plan);
    free(world->addresses);
    free(world->has_address);
    free(world->first_by_host);
    free(world->ranks);
    free(world);
}

bool job_is_dumping_core(const struct job *job)
{
    for (uint32_t i = 0; i < job->host_count; i++)
        if (job->hosts[i].core_dumps && job->hosts[i].state != HOST_LOST)
            return true;
    return false;
}

void job_set_timer(struct job *job, enum job_timer timer, int64_t delay)
{
    assert(delay >= 0 && job->now >= 0);
    job->timers[timer] = delay < NEVER - job->now ? job->now + delay : NEVER;
}

void job_send_to_host(struct job *job, const struct host *host, struct agent_message message,
                      const void *payload, size_t bytes)
{
    if (host->state != HOST_STARTING && host->state != HOST_LOST)
        job->setup.driver->send(job, host, message, payload, bytes);
}

void job_send_to_all_hosts(struct job *job, struct agent_message message, const void *payload, size_t bytes)
{
    if (job->setup.driver->broadcast) {
        job->setup.driver->broadcast(job, message, payload, bytes);
        return;
    }
    for (uint32_t i = 0; i < job->host_count; i++)
        job_send_to_host(job, &job->hosts[i], message, payload, bytes);
}

void job_send_to_rank(struct job *job, const struct rank *rank, struct link_message message,
                      const void *payload, size_t bytes)
{
    struct agent_message envelope = {.type = AGENT_TO_RANK, .rank = rank->id, .link = message};
    job_send_to_host(job, rank->host, envelope, payload, bytes);
}

void job_announce_termination(struct job *job, const struct rank *gone, struct process_id recipient)
{
    struct agent_message message = {
        .type = AGENT_TO_RANK,
        .rank = recipient,
        .link = {
            .type = LINK_PEER_TERMINATED, .cause = gone->cause, .value = gone->status, .subject = gone->id}};
    job_send_to_all_hosts(job, message, NULL, 0);
}

void job_print(struct job *job, const char *format, ...)
{
    char line[MAX_PRINTED_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    job->setup.driver->print(job, line);
}

void job_log(struct job *job, struct job_event event)
{
    job->setup.driver->log(job, &event);
}

void job_note_outcome(struct job *job, enum outcome_kind kind, int status, const struct rank *rank,
                      const char *line)
{
    struct outcome outcome = {.kind = kind, .status = status};
    if (rank) {
        outcome.world_number = rank->world->number;
        outcome.rank = (uint32_t)rank->id.rank;
    }
    /* The job goes on after these, perhaps for hours, so the user is told now. */
    bool is_printed_now = kind == OUTCOME_EXIT || kind == OUTCOME_LOSS;
    if (line && is_printed_now)
        job_print(job, "%s", line);
    verdict_note(&job->verdict, outcome, is_printed_now ? NULL : line);
}

struct rank_description rank_describe(const struct rank *rank)
{
    char world[40] = "";
    char pid[24] = "";
    bool is_replacement = rank->world->is_replacement;
    struct rank_number number = {rank->world->number, (uint32_t)rank->id.rank};
    if (is_replacement)
        number = rank->original;
    if (number.world_number)
        snprintf(world, sizeof world, " of spawned world %u", number.world_number);
    if (rank->pid)
        snprintf(pid, sizeof pid, ", pid %d", rank->pid);
    struct rank_description description;
    snprintf(description.text, sizeof description.text, "%srank %u%s (host %s%s)",
             is_replacement ? "the replacement of " : "", number.rank, world, rank->host->entry->name, pid);
    return description;
}
