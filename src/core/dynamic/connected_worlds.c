#include "core/dynamic/connected_worlds.h"

#include "base/memory.h"
#include "core/engine/engine.h"
#include "core/pmi/pmi.h"
#include "ft/service/service.h"

#include <assert.h>

/* Another world, for as long as any of its processes is a partner. */
struct other_world {
    uint64_t id;
    /* One for each of its processes in each communicator that still connects. With none, the world is being
     * disconnected. */
    int connections;
    int partners;
    UT_hash_handle hh;
};

/* A process of another world that shares a communicator with this one. */
struct connected_process {
    struct process_id id;
    struct process *process;
    int comms;
    int freed_comms; /* how many of them were freed, and so can never be disconnected */
    UT_hash_handle hh;
};

struct connecting_comm {
    struct comm_part part;
    struct comm *comm;
    bool is_disconnected;
};

static struct other_world *other_worlds;
static struct connected_process *partners;
static _Atomic int connected_world_count;

bool connected_worlds_exist(void)
{
    return connected_world_count > 0;
}

static struct other_world *find_world(const struct process *process)
{
    struct other_world *world;
    HASH_FIND(hh, other_worlds, &process->contact.id.world, sizeof world->id, world);
    return world;
}

static struct connected_process *find_partner(const struct process *process)
{
    struct connected_process *partner;
    HASH_FIND(hh, partners, &process->contact.id, sizeof partner->id, partner);
    return partner;
}

static void add_connection(struct process *process)
{
    struct other_world *world = find_world(process);
    if (!world) {
        world = memory_zeroed(1, sizeof *world);
        world->id = process->contact.id.world;
        HASH_ADD(hh, other_worlds, id, sizeof world->id, world);
    }
    if (++world->connections > 1)
        return;
    connected_world_count++;
    service_set_disconnecting(world->id, false);
    pmi_report_connection(world->id, PMI_CONNECTED);
}

static void remove_connection(struct process *process)
{
    struct other_world *world = find_world(process);
    assert(world && world->connections > 0);
    if (--world->connections > 0)
        return;
    connected_world_count--;
    service_set_disconnecting(world->id, true);
    pmi_report_connection(world->id, PMI_DISCONNECTING);
}

static void retain_partner(struct process *process)
{
    struct connected_process *partner = find_partner(process);
    if (partner) {
        partner->comms++;
        return;
    }
    partner = memory_allocate(sizeof *partner);
    *partner =
        (struct connected_process){.id = process->contact.id, .process = process_retain(process), .comms = 1};
    HASH_ADD(hh, partners, id, sizeof partner->id, partner);
    struct other_world *world = find_world(process);
    assert(world);
    world->partners++;
    bool launcher_reports_death = pmi_features()->reports_deaths && process->job == launch_info->job;
    service_connect(partner->id, &process->contact.key, &process->member, launcher_reports_death);
    if (!process_is_live(process))
        service_report(partner->id, process->termination);
}

static void release_partner(struct process *process)
{
    struct connected_process *partner = find_partner(process);
    struct other_world *world = find_world(process);
    assert(partner && world);
    if (--partner->comms > 0)
        return;
    if (--world->partners == 0) {
        pmi_report_connection(world->id, PMI_DISCONNECTED);
        HASH_DEL(other_worlds, world);
        free(world);
    }
    service_disconnect(partner->id);
    engine_disconnect(process);
    HASH_DEL(partners, partner);
    free(partner);
    process_release(process);
}

static int visit_group(const struct group *group, void (*visit)(struct process *))
{
    int visited = 0;
    for (int rank = group_next_of_other_world(group, 0); rank < group->size;
         rank = group_next_of_other_world(group, rank + 1)) {
        visit(group_process(group, rank));
        visited++;
    }
    return visited;
}

/* Returns how many there are. */
static int visit_members_of_other_worlds(const struct comm *comm, void (*visit)(struct process *))
{
    int visited = visit_group(comm->group, visit);
    if (comm->inter)
        visited += visit_group(comm->peers, visit);
    return visited;
}

static void count_freed_comm(struct process *process)
{
    struct connected_process *partner = find_partner(process);
    assert(partner);
    partner->freed_comms++;
}

static void on_comm_freed(struct comm_part *part)
{
    const struct connecting_comm *connecting = container_of(part, struct connecting_comm, part);
    if (connecting->is_disconnected)
        return;
    /* The user cannot disconnect a communicator that the library has made for itself, as for a window. */
    if (connecting->comm->internal) {
        visit_members_of_other_worlds(connecting->comm, remove_connection);
        visit_members_of_other_worlds(connecting->comm, release_partner);
    } else {
        visit_members_of_other_worlds(connecting->comm, count_freed_comm);
    }
}

/* A program that replaces failed processes frees their communicators, and would stay connected to every dead
 * one. This is put off until there is a new partner, since one that has just left may still need the news of
 * its own termination. */
static void forget_terminated_partners(void)
{
    struct connected_process *partner, *next;
    HASH_ITER (hh, partners, partner, next) {
        struct process *process = partner->process;
        if (process_is_live(process) || partner->comms != partner->freed_comms)
            continue;
        for (int left = partner->comms; left > 0; left--) {
            remove_connection(process);
            release_partner(process);
        }
    }
}

static void destroy_part(struct comm_part *part)
{
    free(container_of(part, struct connecting_comm, part));
}

static void on_comm_created(struct comm *comm)
{
    if (visit_members_of_other_worlds(comm, add_connection) == 0)
        return;
    unsigned partners_before = HASH_COUNT(partners);
    visit_members_of_other_worlds(comm, retain_partner);
    if (HASH_COUNT(partners) > partners_before)
        forget_terminated_partners();
    struct connecting_comm *connecting = memory_allocate(sizeof *connecting);
    *connecting =
        (struct connecting_comm){.part = {.destroy = destroy_part, .freed = on_comm_freed}, .comm = comm};
    comm->parts[COMM_PART_CONNECTED_WORLDS] = &connecting->part;
}

void connected_worlds_watch_comms(void)
{
    static struct comm_observer observer = {.created = on_comm_created};
    comm_add_observer(&observer);
}

bool connected_worlds_begin_disconnect(struct comm *comm)
{
    struct comm_part *part = comm->parts[COMM_PART_CONNECTED_WORLDS];
    if (!part)
        return false;
    visit_members_of_other_worlds(comm, remove_connection);
    container_of(part, struct connecting_comm, part)->is_disconnected = true;
    return true;
}

void connected_worlds_finish_disconnect(const struct comm *comm)
{
    visit_members_of_other_worlds(comm, release_partner);
}
