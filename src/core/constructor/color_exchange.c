#include "core/constructor/color_exchange.h"

#include "base/memory.h"
#include "core/coll/begin_end.h"
#include "core/coll/internal_collectives.h"
#include "core/engine/library_engine.h"

/* Up to this many members an allgather is small, and takes half the steps of the tree. */
enum { ALLGATHER_LIMIT = 32 };

static int exchange_by_allgather(struct comm *comm, const struct split_entry *own, bool has_host_colors,
                                 int count, struct split_colors *colors)
{
    size_t bytes = has_host_colors ? sizeof *own : offsetof(struct split_entry, host_colors);
    char all[ALLGATHER_LIMIT * sizeof *own];
    int error = coll_scope_allgather(own, all, (MPI_Count)bytes, comm, COLL_BOTH_GROUPS, &coll_blocking);
    for (int member = 0; !error && member < count; member++) {
        struct split_entry entry = {0};
        memcpy(&entry, all + member * bytes, bytes);
        if (entry.color != NO_COLOR && entry.color == own->color)
            color_runs_add(&colors->of_all, entry.color, member, (int)entry.key);
        for (int i = 0; has_host_colors && i < MAX_HOST_COLORS; i++)
            if (entry.host_colors[i] != NO_COLOR && entry.host_colors[i] == own->host_colors[i])
                color_runs_add(&colors->of_host, entry.host_colors[i], member, (int)entry.key);
    }
    return error;
}

void color_exchange_send(struct schedule *schedule, int peer, const struct color_runs *runs)
{
    uint64_t count = runs->count;
    schedule_send(schedule, peer, buffer_of_bytes(&count, sizeof count));
    schedule_send(schedule, peer, buffer_of_bytes(runs->runs, (MPI_Count)(count * sizeof *runs->runs)));
    schedule_wait(schedule);
}

struct color_runs color_exchange_receive(struct schedule *schedule, int peer)
{
    uint64_t count = 0;
    schedule_receive(schedule, peer, buffer_of_bytes(&count, sizeof count));
    schedule_wait(schedule);
    /* More come only from a member that is in another collective. */
    if (count > (uint64_t)schedule->participants.size * MAX_HOST_COLORS)
        schedule_fail(schedule, MPI_ERR_TRUNCATE, library_engine->self);
    struct color_runs runs = {.count = schedule->error ? 0 : count};
    runs.runs = memory_zeroed(runs.count, sizeof *runs.runs);
    schedule_receive(schedule, peer, buffer_of_bytes(runs.runs, (MPI_Count)(runs.count * sizeof *runs.runs)));
    schedule_wait(schedule);
    if (schedule->error)
        color_runs_clear(&runs);
    return runs;
}

/* Some of the participants, in ascending order. So a subtree's lie between two numbers. */
struct tree {
    int size, self;
    int *members; /* NULL if it has all */
    bool spreads_every_color;
};

static int member_at(const struct tree *tree, int node)
{
    if (node >= tree->size)
        return INT_MAX;
    return tree->members ? tree->members[node] : node;
}

/* Replaces this member's runs by those of all who share a color with its subtree. */
static void exchange_in_tree(struct schedule *schedule, const struct tree *tree, struct color_runs *runs)
{
    int self = tree->self;
    int distance = 1;
    for (; !(self & distance) && distance < tree->size; distance *= 2) {
        if (self + distance >= tree->size)
            continue;
        struct color_runs of_child = color_exchange_receive(schedule, member_at(tree, self + distance));
        color_runs_merge(runs, &of_child);
        color_runs_clear(&of_child);
    }
    if (self > 0) {
        color_exchange_send(schedule, member_at(tree, self - distance), runs);
        color_runs_clear(runs);
        *runs = color_exchange_receive(schedule, member_at(tree, self - distance));
    }
    for (distance /= 2; distance > 0; distance /= 2) {
        if (self + distance >= tree->size)
            continue;
        int child = member_at(tree, self + distance);
        struct color_runs of_child =
            tree->spreads_every_color ? color_runs_select(runs, 0, INT_MAX)
                                      : color_runs_select(runs, child, member_at(tree, self + 2 * distance));
        color_exchange_send(schedule, child, &of_child);
        color_runs_clear(&of_child);
    }
}

static void add_members_of_this_host(struct tree *tree, const struct group *group, int offset)
{
    for (int rank = 0, count; rank < group->size; rank += count) {
        uint64_t host;
        count = group_host_run(group, rank, &host);
        if (host != library_engine->self->contact.host)
            continue;
        tree->members = memory_resize(tree->members, (size_t)tree->size + count, sizeof *tree->members);
        for (int i = 0; i < count; i++) {
            if (rank + i == group->rank)
                tree->self = tree->size;
            tree->members[tree->size++] = offset + rank + i;
        }
    }
}

static void exchange_on_this_host(struct schedule *schedule, const struct split_entry *own,
                                  struct color_runs *runs)
{
    const struct coll_participants *participants = &schedule->participants;
    struct tree tree = {0};
    add_members_of_this_host(&tree, participants->first, 0);
    if (participants->second)
        add_members_of_this_host(&tree, participants->second, participants->first_size);
    for (int i = 0; i < MAX_HOST_COLORS; i++)
        if (own->host_colors[i] != NO_COLOR)
            color_runs_add(runs, own->host_colors[i], participants->self, (int)own->key);
    exchange_in_tree(schedule, &tree, runs);
    free(tree.members);
}

int color_exchange(struct comm *comm, const struct split_entry *own, bool has_host_colors,
                   struct split_colors *colors)
{
    *colors = (struct split_colors){0};
    int count = comm->size + (comm->inter ? comm->peers->size : 0);
    if (count <= ALLGATHER_LIMIT)
        return exchange_by_allgather(comm, own, has_host_colors, count, colors);
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, &coll_blocking);
    struct tree all = {.size = count, .self = schedule->participants.self};
    if (own->color != NO_COLOR)
        color_runs_add(&colors->of_all, own->color, all.self, (int)own->key);
    /* Also if there are only colors of hosts: a member that passes MPI_UNDEFINED cannot know that. */
    exchange_in_tree(schedule, &all, &colors->of_all);
    if (has_host_colors)
        exchange_on_this_host(schedule, own, &colors->of_host);
    return coll_end(schedule, &coll_blocking);
}

int color_exchange_all(struct comm *comm, uint64_t color, struct color_runs *runs)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, &coll_blocking);
    struct tree all = {.size = schedule->participants.size,
                       .self = schedule->participants.self,
                       .spreads_every_color = true};
    *runs = (struct color_runs){0};
    if (color != NO_COLOR)
        color_runs_add(runs, color, all.self, 0);
    exchange_in_tree(schedule, &all, runs);
    return coll_end(schedule, &coll_blocking);
}
