#include "launcher/front/spawns.h"

#include "launcher/common/system.h"
#include "launcher/front/connections.h"

#include <sys/pidfd.h>
#include <unistd.h>

static ev_io outside_parent_watcher;
static bool is_outside_parent_gone;

static void refuse(const struct rank *parent, int number, const char *reason)
{
    job_tell_rank(parent, (struct link_message){.type = LINK_SPAWNED, .value = number}, reason,
                  strnlen(reason, 1000));
}

void spawns_start(struct rank *parent, int number, const char *payload, size_t bytes)
{
    struct plan plan = {0};
    char *problem = NULL;
    struct world *world = NULL;
    /* A world that is started now would have missed the order to end. */
    if (job.is_cut_short || parent->world->is_ending || parent->is_leaving)
        problem = text_format("the job is ending");
    else if (!plan_decode(&plan, payload, bytes) || !plan_has_folders(&plan))
        problem = text_format("the request is malformed, or is for more than %d processes", WORLD_SIZE_LIMIT);
    else
        world = job_launch(&plan, (struct mapping){0}, &problem);
    if (world) {
        world->spawner = world->parent = parent->id;
        world->spawn_number = number;
        world->is_mpi = true;
        connections_set(parent, world->id, LINK_BOND_CONNECTED);
    } else {
        refuse(parent, number, problem);
    }
    free(problem);
    plan_clear(&plan);
}

/* Returns the rank that waits for the answer, or NULL. */
static const struct rank *take_spawner(struct world *world)
{
    const struct rank *spawner = job_find_rank(world->spawner);
    world->spawner.world = 0;
    return spawner && !spawner->is_gone ? spawner : NULL;
}

void spawns_succeed(struct world *world)
{
    const struct rank *spawner = take_spawner(world);
    if (!spawner)
        return;
    job_tell_rank(
        spawner,
        (struct link_message){.type = LINK_SPAWNED, .value = world->spawn_number, .subject.world = world->id},
        NULL, 0);
}

static void cancel(struct world *world)
{
    world->is_stillborn = true;
    job_tell_hosts(
        (struct wire_message){.type = WIRE_KILL, .number = EXIT_ENDED, .rank = every_rank_of(world->id)},
        NULL, 0);
}

bool spawns_fail(struct world *world, const char *reason)
{
    if (!world->spawner.world)
        return false;
    const struct rank *spawner = take_spawner(world);
    if (spawner) {
        connections_set(spawner, world->id, LINK_BOND_NONE);
        refuse(spawner, world->spawn_number, reason);
    }
    cancel(world);
    return true;
}

static bool has_lost_parent(const struct world *world)
{
    if (!world->parent.world)
        return is_outside_parent_gone;
    const struct rank *parent = job_find_rank(world->parent);
    return !parent || parent->is_gone || parent->is_leaving;
}

/* Once the parent has its answer, only the children know whether they have met it. Those that have go on. */
void spawns_cancel_orphans(void)
{
    for (struct world *world = job.worlds; world; world = world->hh.next) {
        bool cannot_meet = world->spawner.world || world->has_missed_parent;
        if (!cannot_meet || world->is_stillborn || !has_lost_parent(world))
            continue;
        /* A quitter's other threads are parked, so nobody needs a refusal. */
        world->spawner.world = 0;
        cancel(world);
    }
}

void spawns_hear_no_parent(struct world *world)
{
    world->has_missed_parent = true;
    spawns_cancel_orphans();
}

static void on_exit_of_outside_parent(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    io_close(watcher);
    is_outside_parent_gone = true;
    spawns_cancel_orphans();
}

void spawns_watch_outside_parent(pid_t parent)
{
    int descriptor = pidfd_open(parent, 0);
    is_outside_parent_gone = getppid() != parent;
    if (descriptor >= 0)
        io_watch(&outside_parent_watcher, on_exit_of_outside_parent, descriptor, EV_READ);
}
