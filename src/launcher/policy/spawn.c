#include "launcher/policy/spawn.h"

#include "launcher/common/text.h"
#include "launcher/policy/added_hosts.h"
#include "launcher/policy/connected_worlds.h"
#include "launcher/policy/rank_lineage.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/world_launch.h"

#include <assert.h>
#include <utlist.h>

enum { MAX_REASON_BYTES = 1000 };

void spawn_refuse(struct job *job, const struct rank *parent, int number, const char *reason)
{
    job_send_to_rank(job, parent, (struct link_message){.type = LINK_SPAWNED, .value = number}, reason,
                     strnlen(reason, MAX_REASON_BYTES));
}

bool spawn_admit(struct job *job, const struct rank *parent, int number)
{
    /* A world that is started now would have missed the order to terminate. */
    bool is_ending = job_is_canceled(job) || world_is_terminating(parent->world) || rank_is_leaving(parent);
    if (is_ending)
        spawn_refuse(job, parent, number, "the job is ending");
    return !is_ending;
}

void spawn_begin(struct job *job, struct world *world, const struct rank *parent, int number,
                 struct launch_plan *plan)
{
    world->state = WORLD_SPAWNING;
    world->parent = parent->id;
    world->spawn_number = number;
    world->uses_mpi = true;
    world->plan = *plan;
    *plan = (struct launch_plan){0};
    connected_worlds_set(job, parent, world->id, LINK_WORLD_CONNECTED);
    job_log(job, (struct job_event){.kind = JOB_EVENT_SPAWN, .rank = parent, .world = world});
}

/* A request that has yet to be launched or refused. */
struct waiting_spawn {
    struct process_id parent;
    int number;
    struct launch_plan plan;
    struct waiting_spawn *next;
};

static void remove_waiting(struct job *job, struct waiting_spawn *waiting)
{
    LL_DELETE(job->waiting_spawns, waiting);
    launch_plan_clear(&waiting->plan);
    free(waiting);
}

void spawn_on_request(struct job *job, const struct rank *parent, int number, const char *payload,
                      size_t bytes)
{
    if (!spawn_admit(job, parent, number))
        return;
    struct launch_plan plan = {0};
    char *problem = NULL;
    if (!launch_plan_decode(&plan, payload, bytes) || !launch_plan_has_folders(&plan))
        problem = text_format("the request is malformed, or is for more than %d processes", WORLD_SIZE_LIMIT);
    else
        problem = added_hosts_start(job, &plan);
    if (problem) {
        spawn_refuse(job, parent, number, problem);
        free(problem);
        launch_plan_clear(&plan);
        return;
    }
    struct waiting_spawn *waiting = memory_allocate(sizeof *waiting);
    *waiting = (struct waiting_spawn){.parent = parent->id, .number = number, .plan = plan};
    LL_APPEND(job->waiting_spawns, waiting);
}

static void launch_or_refuse(struct job *job, struct waiting_spawn *waiting)
{
    const struct rank *parent = job_find_rank(job, waiting->parent);
    if (!parent || rank_is_gone(parent) || !spawn_admit(job, parent, waiting->number))
        return;
    char *problem = added_hosts_find_failure(job, &waiting->plan);
    rank_lineage_mark_spawn(job, &waiting->plan);
    struct world *world =
        problem ? NULL : world_launch(job, &waiting->plan, (struct rank_mapping){0}, &problem);
    if (world) {
        job->spawned_world_count++;
        spawn_begin(job, world, parent, waiting->number, &waiting->plan);
    } else {
        spawn_refuse(job, parent, waiting->number, problem);
    }
    free(problem);
}

void spawn_launch_waiting(struct job *job)
{
    struct waiting_spawn *waiting, *next;
    LL_FOREACH_SAFE (job->waiting_spawns, waiting, next) {
        if (added_hosts_are_starting(job, &waiting->plan))
            continue;
        launch_or_refuse(job, waiting);
        remove_waiting(job, waiting);
    }
}

void spawn_clear(struct job *job)
{
    while (job->waiting_spawns)
        remove_waiting(job, job->waiting_spawns);
}

/* NULL if it is gone. */
static const struct rank *find_parent(const struct job *job, const struct world *world)
{
    const struct rank *parent = job_find_rank(job, world->parent);
    return parent && !rank_is_gone(parent) ? parent : NULL;
}

void spawn_succeed(struct job *job, struct world *world)
{
    if (world->state != WORLD_SPAWNING)
        return;
    world->state = WORLD_RUNNING;
    const struct rank *parent = find_parent(job, world);
    struct link_message answer = {
        .type = LINK_SPAWNED, .value = world->spawn_number, .subject.world = world->id};
    if (parent)
        job_send_to_rank(job, parent, answer, NULL, 0);
}

void spawn_kill_world(struct job *job, struct world *world)
{
    world->state = WORLD_SPAWN_FAILED;
    job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_KILL, .rank = every_rank_of(world->id)},
                          NULL, 0);
}

void spawn_fail(struct job *job, struct world *world, const char *reason)
{
    assert(world->state == WORLD_SPAWNING);
    const struct rank *parent = find_parent(job, world);
    if (parent) {
        connected_worlds_set(job, parent, world->id, LINK_WORLD_DISCONNECTED);
        spawn_refuse(job, parent, world->spawn_number, reason);
    }
    spawn_kill_world(job, world);
}

static bool has_lost_parent(const struct job *job, const struct world *world)
{
    if (!world->parent.world)
        return job->is_outside_parent_gone;
    const struct rank *parent = find_parent(job, world);
    return !parent || rank_is_leaving(parent);
}

/* Once the parent has its answer, only the children know whether they have connected to it. Those that have,
 * go on. A parent that is leaving needs no refusal, since a quitter's other threads are parked. */
void spawn_kill_orphans(struct job *job)
{
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        bool needs_parent = world->state == WORLD_SPAWNING || world->state == WORLD_MISSED_PARENT;
        if (needs_parent && has_lost_parent(job, world))
            spawn_kill_world(job, world);
    }
}

void spawn_on_missed_parent(struct job *job, struct world *world)
{
    if (world->state == WORLD_RUNNING)
        world->state = WORLD_MISSED_PARENT;
    spawn_kill_orphans(job);
}
