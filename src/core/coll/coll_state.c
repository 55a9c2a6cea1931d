#include "core/coll/coll_state.h"

#include "base/memory.h"
#include "base/settings.h"
#include "core/coll/host_tree.h"
#include "core/coll/team_hierarchy.h"
#include "core/engine/library_engine.h"

#include <stdio.h>
#include <unistd.h>

#define CONTACT_FIELD(name) offsetof(struct contact, name), sizeof((struct contact){0}.name)

uint32_t coll_digest(void)
{
    if (memcmp(&settings.collectives, &default_collective_thresholds, sizeof settings.collectives) == 0)
        return 0;
    return (uint32_t)context_derive(0, &settings.collectives, sizeof settings.collectives) | 1;
}

/* The first member whose thresholds are not this process's, or the size of the group. */
static int find_other_thresholds(const struct group *group)
{
    int rank = 0;
    while (rank < group->size) {
        uint32_t digest;
        int run = group_contact_run(group, rank, CONTACT_FIELD(collective_digest), &digest);
        if (digest != library_engine->self->contact.collective_digest)
            break;
        rank += run;
    }
    return rank;
}

static const struct collective_thresholds *choose_thresholds(const struct comm *comm)
{
    static bool has_warned;
    if (!library_engine->self->contact.collective_digest)
        return &default_collective_thresholds;
    const struct group *group = comm->group;
    int rank = find_other_thresholds(group);
    if (rank == group->size && comm->inter) {
        group = comm->peers;
        rank = find_other_thresholds(group);
    }
    if (rank == group->size)
        return &settings.collectives;
    /* A member that died before it had an address has not told its thresholds. */
    if (!has_warned && group_member_host(group, rank)) {
        has_warned = true;
        dprintf(STDERR_FILENO,
                "exeunt: %s ignores its EXEUNT_COLL_ settings on communicators whose members do not all have "
                "the same\n",
                process_name(library_engine->self));
    }
    return &default_collective_thresholds;
}

static int host_run(const void *group, int rank, uint64_t *host)
{
    return group_host_run(group, rank, host);
}

static bool is_oversubscribed(const struct group *group, const struct team *host)
{
    bool oversubscribed = false;
    for (int rank = 0; rank < host->size && !oversubscribed; rank++)
        group_contact_field(group, team_peer(host, rank), CONTACT_FIELD(oversubscribed), &oversubscribed);
    return oversubscribed;
}

static bool transports_have_slots(void)
{
    for (int i = 0; i < library_progress->transport_count; i++)
        if (library_progress->transports[i]->has_slot_area)
            return true;
    return false;
}

/* On an oversubscribed host each level would cost a turn of the scheduler, so the tree is flat. */
static struct host_tree *create_tree(const struct group *group, const struct team *host, int fan_in)
{
    if (host->oversubscribed || host->size <= fan_in)
        return host_tree_create(host, NULL, host->size);
    uint32_t *localities = memory_zeroed((size_t)host->size, sizeof *localities);
    for (int rank = 0; rank < host->size; rank++)
        group_contact_field(group, team_peer(host, rank), CONTACT_FIELD(locality), &localities[rank]);
    struct host_tree *tree = host_tree_create(host, localities, fan_in);
    free(localities);
    return tree;
}

/* Returns the team of this host. */
static struct team *divide_by_host(struct coll_state *state, const struct group *group)
{
    uint64_t host;
    if (group_host_run(group, 0, &host) == group->size)
        return &state->group;
    state->hierarchy = team_hierarchy_create((struct placement){group->size, host_run, group}, group->rank);
    if (state->hierarchy->leaders.size == 1)
        return &state->group;
    if (state->hierarchy->largest_host_size > 1)
        state->group.hierarchy = state->hierarchy;
    return &state->hierarchy->host;
}

static void destroy(struct comm_part *part)
{
    struct coll_state *state = container_of(part, struct coll_state, part);
    host_tree_free(state->tree);
    team_hierarchy_free(state->hierarchy);
    free(state);
}

struct coll_state *coll_state_create(struct comm *comm)
{
    struct coll_state *state = memory_allocate(sizeof *state);
    *state = (struct coll_state){.part.destroy = destroy,
                                 .thresholds = choose_thresholds(comm),
                                 .group = team_of_range(0, comm->size, comm->rank)};
    comm->parts[COMM_PART_COLLECTIVE] = &state->part;
    struct team *host = divide_by_host(state, comm->group);
    /* In a larger team, the algorithms with few rounds would leave too much to the root. */
    host->oversubscribed =
        host->size <= state->thresholds->oversubscribed_max_ranks && is_oversubscribed(comm->group, host);
    /* Two ranks are faster with messages: with one reader a slot saves no copy, and a long message is copied
     * out while it is still being copied in. */
    if (host->size > 2 && state->thresholds->slot_fan_in > 1 && transports_have_slots())
        host->tree = state->tree = create_tree(comm->group, host, state->thresholds->slot_fan_in);
    return state;
}
