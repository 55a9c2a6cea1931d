/* Which processes of other worlds this one is connected to. Each communicator that has such members connects
 * them, until it is disconnected; freeing it is not enough. */
#include "base/memory.h"
#include "core/coll/coll.h"
#include "core/dynamic/dynamic.h"
#include "core/dynamic/port.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "core/pmi/launcher_rpc.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "ft/service/service.h"

/* By process, and with the rank WHOLE_WORLD by world. */
#define WHOLE_WORLD UINT64_MAX
struct bond {
    struct process_id id;
    int count;
    int freed_count; /* of a process: how many of those communicators were freed, and so cannot be
                        disconnected */
    int partners;    /* of a world: its processes that have a bond */
    struct process *process;
    UT_hash_handle hh;
};

struct links {
    struct comm_part part;
    struct comm *comm;
    bool is_disconnected;
};

static struct bond *bonds;
static _Atomic int world_count;

bool dynamic_is_connected(void)
{
    return world_count > 0;
}

static struct bond *bond_of(struct process_id id)
{
    struct bond *bond;
    HASH_FIND(hh, bonds, &id, sizeof id, bond);
    if (!bond) {
        bond = memory_zeroed(1, sizeof *bond);
        bond->id = id;
        HASH_ADD(hh, bonds, id, sizeof id, bond);
    }
    return bond;
}

static void drop_bond(struct bond *bond)
{
    HASH_DEL(bonds, bond);
    free(bond);
}

static struct bond *bond_of_world(const struct process *process)
{
    return bond_of((struct process_id){process->contact.id.world, WHOLE_WORLD});
}

static void tell_mpiexec(const struct bond *world, enum link_bond state)
{
    home_tell((struct link_message){.type = LINK_CONNECTION, .value = state, .subject = world->id}, NULL, 0);
}

static void count_world(struct process *process, int change)
{
    struct bond *bond = bond_of_world(process);
    bond->count += change;
    if (bond->count != (change > 0))
        return;
    world_count += change;
    service_set_parting(bond->id.world, change < 0);
    tell_mpiexec(bond, change > 0 ? LINK_BOND_CONNECTED : LINK_BOND_PARTING);
}

static void count_process(struct process *process, int change)
{
    struct bond *bond = bond_of(process->contact.id);
    bond->count += change;
    if (bond->count != (change > 0))
        return;
    struct bond *world = bond_of_world(process);
    world->partners += change;
    if (change > 0) {
        bond->process = process_retain(process);
        service_connect(bond->id, &process->contact.key, &process->member,
                        home.link >= 0 && process->job == library_engine->self->job);
        if (!process_is_live(process))
            service_report(bond->id, process->termination);
        return;
    }
    if (!world->partners) {
        tell_mpiexec(world, LINK_BOND_NONE);
        drop_bond(world);
    }
    service_disconnect(bond->id);
    engine_disconnect(process);
    drop_bond(bond);
    process_release(process);
}

/* Returns whether there were any. */
static bool count_strangers(const struct comm *comm, void (*count)(struct process *, int), int change)
{
    bool any = false;
    for (int side = 0; side <= comm->inter; side++) {
        const struct group *group = side ? comm->peers : comm->group;
        for (int rank = 0; rank < group->size; rank++) {
            if (group->members[rank]->contact.id.world == home.welcome.self.world)
                continue;
            count(group->members[rank], change);
            any = true;
        }
    }
    return any;
}

static void count_freed(struct process *process, int change)
{
    bond_of(process->contact.id)->freed_count += change;
}

static void note_freed(struct comm_part *part)
{
    const struct links *links = (const struct links *)part;
    if (links->is_disconnected)
        return;
    if (!links->comm->internal)
        count_strangers(links->comm, count_freed, 1);
    else if (count_strangers(links->comm, count_world, -1))
        count_strangers(links->comm, count_process, -1);
}

/* A program that replaces failed processes frees their communicators, and would stay connected to every dead
 * one. This waits for a new partner, since one that has just left may still need the news of its own ending.
 */
static void forget_ended_partners(void)
{
    size_t count = 0;
    struct bond **ended = memory_zeroed(HASH_COUNT(bonds), sizeof(struct bond *));
    for (struct bond *bond = bonds; bond; bond = bond->hh.next)
        if (bond->process && !process_is_live(bond->process) && bond->count == bond->freed_count)
            ended[count++] = bond;
    for (size_t i = 0; i < count; i++) {
        struct process *process = ended[i]->process;
        for (int left = ended[i]->count; left > 0; left--) {
            count_world(process, -1);
            count_process(process, -1);
        }
    }
    free(ended);
}

static void destroy(struct comm_part *part)
{
    free(part);
}

static void note_comm(struct comm *comm)
{
    if (!count_strangers(comm, count_world, 1))
        return;
    unsigned bonds_before = HASH_COUNT(bonds);
    count_strangers(comm, count_process, 1);
    if (HASH_COUNT(bonds) > bonds_before)
        forget_ended_partners();
    struct links links = {{.destroy = destroy, .freed = note_freed}, comm, false};
    comm->parts[COMM_PART_LINKS] = memory_copy(&links, sizeof links);
}

void dynamic_open(void)
{
    static struct comm_observer observer = {.created = note_comm};
    comm_add_observer(&observer);
    port_screen_greetings();
}

static bool has_unsent_frames(const struct comm *comm)
{
    for (int rank = 0; rank < comm->peers->size; rank++)
        if (!engine_is_flushed(comm->peers->members[rank]))
            return true;
    return false;
}

/* A failure does not keep a communicator from being disconnected, so the barriers' errors do not count. */
int dynamic_disconnect(struct comm *comm)
{
    int error = comm_check_freeable(comm);
    if (!error)
        error = attributes_delete_all(comm);
    if (error)
        return error;
    struct waiter waiter = {0};
    while (comm->messages->references > 1)
        progress_wait(library_progress, &waiter);
    coll_barrier(comm, &coll_blocking);
    if (count_strangers(comm, count_world, -1)) {
        ((struct links *)comm->parts[COMM_PART_LINKS])->is_disconnected = true;
        /* Before any member goes on, and perhaps ends badly, mpiexec and every member know of the parting. */
        if (home.link >= 0)
            launcher_rpc_call(LINK_ECHO, NULL, 0, &(struct answer){0});
        coll_barrier(comm, &coll_blocking);
        while (has_unsent_frames(comm))
            progress_wait(library_progress, &waiter);
        count_strangers(comm, count_process, -1);
    }
    comm_abandon(comm);
    return MPI_SUCCESS;
}
