#include "launcher/front/connections.h"

#include "base/memory.h"

#include <utlist.h>

struct connection {
    const struct rank *rank;
    uint64_t world;
    bool is_parting;
    struct connection *next;
};

static struct connection *connections;

/* World 0 is any. */
static void drop(const struct rank *rank, uint64_t world)
{
    for (struct connection **at = &connections, *connection; (connection = *at);) {
        if (connection->rank != rank || (world && connection->world != world)) {
            at = &connection->next;
            continue;
        }
        *at = connection->next;
        free(connection);
    }
}

void connections_set(const struct rank *rank, uint64_t world, enum link_bond bond)
{
    drop(rank, world);
    if (bond != LINK_BOND_NONE)
        connections = memory_copy(&(struct connection){rank, world, bond == LINK_BOND_PARTING, connections},
                                  sizeof *connections);
}

void connections_drop(const struct rank *rank)
{
    drop(rank, 0);
}

void connections_mark(struct world *world)
{
    for (struct world *other = job.worlds; other; other = other->hh.next)
        other->is_marked = other == world;
    for (bool grew = true; grew;) {
        grew = false;
        for (const struct connection *connection = connections; connection; connection = connection->next) {
            struct world *near = connection->rank->world, *far = job_find_world(connection->world);
            if (far && !connection->is_parting && near->is_marked != far->is_marked)
                grew = near->is_marked = far->is_marked = true;
        }
    }
}

void connections_tell_parting(const struct rank *dead)
{
    for (const struct connection *connection = connections; connection; connection = connection->next)
        if (connection->is_parting && connection->world == dead->world->id)
            job_tell_rank(connection->rank,
                          (struct link_message){LINK_DEATH, TERMINATION_IN_SCOPE, 0, dead->id}, NULL, 0);
}

bool connections_hold(const struct world *world)
{
    const struct connection *connection;
    LL_SEARCH_SCALAR(connections, connection, world, world->id);
    return connection;
}
