#include "launcher/policy/connected_worlds.h"

#include <utlist.h>

struct world_connection {
    const struct rank *rank;
    uint64_t world;
    enum link_world_state state;
    struct world_connection *prev, *next;
};

static void remove_connection(struct job *job, struct world_connection *connection)
{
    DL_DELETE(job->connections, connection);
    free(connection);
}

void connected_worlds_set(struct job *job, const struct rank *rank, uint64_t world,
                          enum link_world_state state)
{
    struct world_connection *connection, *next;
    DL_FOREACH_SAFE (job->connections, connection, next)
        if (connection->rank == rank && connection->world == world)
            remove_connection(job, connection);
    if (state == LINK_WORLD_DISCONNECTED)
        return;
    connection = memory_allocate(sizeof *connection);
    *connection = (struct world_connection){.rank = rank, .world = world, .state = state};
    DL_PREPEND(job->connections, connection);
}

void connected_worlds_remove_rank(struct job *job, const struct rank *rank)
{
    struct world_connection *connection, *next;
    DL_FOREACH_SAFE (job->connections, connection, next)
        if (connection->rank == rank)
            remove_connection(job, connection);
}

/* Returns whether it has marked any. */
static bool mark_neighbors(struct job *job)
{
    bool has_marked = false;
    const struct world_connection *connection;
    DL_FOREACH (job->connections, connection) {
        struct world *own = connection->rank->world;
        struct world *other = job_find_world(job, connection->world);
        if (!other || connection->state != LINK_WORLD_CONNECTED || own->is_marked == other->is_marked)
            continue;
        own->is_marked = true;
        other->is_marked = true;
        has_marked = true;
    }
    return has_marked;
}

void connected_worlds_mark(struct job *job, const struct world *world)
{
    for (struct world *other = job->worlds; other; other = other->hh.next)
        other->is_marked = other == world;
    while (mark_neighbors(job))
        continue;
}

bool connected_worlds_refer_to(const struct job *job, const struct world *world)
{
    const struct world_connection *connection;
    DL_SEARCH_SCALAR(job->connections, connection, world, world->id);
    return connection != NULL;
}

void connected_worlds_notify_disconnecting(struct job *job, const struct rank *gone)
{
    struct link_message message = {
        .type = LINK_PEER_TERMINATED, .cause = TERMINATION_IN_SCOPE, .subject = gone->id};
    const struct world_connection *connection;
    DL_FOREACH (job->connections, connection)
        if (connection->state == LINK_WORLD_DISCONNECTING && connection->world == gone->world->id)
            job_send_to_rank(job, connection->rank, message, NULL, 0);
}

void connected_worlds_clear(struct job *job)
{
    while (job->connections)
        remove_connection(job, job->connections);
}
