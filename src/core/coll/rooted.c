/* Gather and scatter of even blocks. */
#include "core/coll/algorithms.h"

/* A tree saves messages but moves each block several times, which pays for small blocks only. */
enum { TREE_RANKS = 8, TREE_BLOCK_BYTES = 2048 };

static bool uses_tree(const struct team *team, MPI_Count block_bytes)
{
    return team->size >= TREE_RANKS && !team->oversubscribed && block_bytes <= TREE_BLOCK_BYTES;
}

/* A member of a binomial tree, with room for the packed blocks of the subtree that starts with it. */
struct subtree {
    int position, span, size;
    MPI_Count block_bytes;
    struct buffer packed;
};

static struct subtree subtree_of(struct schedule *schedule, const struct team *team, int root,
                                 MPI_Count bytes)
{
    struct subtree tree = {.position = (team->rank - root + team->size) % team->size, .span = 1};
    while (tree.span < team->size && !(tree.position & tree.span))
        tree.span *= 2;
    tree.size = tree.span < team->size - tree.position ? tree.span : team->size - tree.position;
    tree.block_bytes = bytes;
    tree.packed = schedule_bytes(schedule, tree.size * bytes);
    return tree;
}

static struct buffer subtree_part(const struct subtree *tree, int first, int count)
{
    int end = first + count < tree->size ? first + count : tree->size;
    return buffer_slice(tree->packed, first * tree->block_bytes, end * tree->block_bytes);
}

static int place_at(const struct team *team, int distance)
{
    return team_place(team, (team->rank + distance + team->size) % team->size);
}

void algorithm_gather(struct schedule *schedule, const struct team *team, struct buffer mine,
                      const struct blocks_view *all, int root)
{
    MPI_Count bytes = buffer_bytes(team->rank == root ? block_at(all, root) : mine);
    if (team->rank == root)
        schedule_copy(schedule, mine, block_at(all, root));
    if (!bytes)
        return;
    if (!uses_tree(team, bytes)) {
        if (team->rank == root)
            algorithm_exchange(schedule, team, NULL, all);
        else
            schedule_send(schedule, team_place(team, root), mine);
        schedule_wait(schedule);
        return;
    }
    struct subtree tree = subtree_of(schedule, team, root, bytes);
    for (int span = 1; span < tree.size; span *= 2)
        schedule_receive(schedule, place_at(team, span), subtree_part(&tree, span, span));
    schedule_wait(schedule);
    if (tree.position) {
        schedule_copy(schedule, mine, subtree_part(&tree, 0, 1));
        schedule_send(schedule, place_at(team, -tree.span), tree.packed);
        schedule_wait(schedule);
    }
    for (int i = 1; !tree.position && i < team->size; i++)
        schedule_copy(schedule, subtree_part(&tree, i, 1), block_at(all, (root + i) % team->size));
}

void algorithm_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                       struct buffer mine, int root)
{
    MPI_Count bytes = buffer_bytes(team->rank == root ? block_at(all, root) : mine);
    if (team->rank == root)
        schedule_copy(schedule, block_at(all, root), mine);
    if (!bytes)
        return;
    if (!uses_tree(team, bytes)) {
        if (team->rank == root)
            algorithm_exchange(schedule, team, all, NULL);
        else
            schedule_receive(schedule, team_place(team, root), mine);
        schedule_wait(schedule);
        return;
    }
    struct subtree tree = subtree_of(schedule, team, root, bytes);
    for (int i = 1; !tree.position && i < team->size; i++)
        schedule_copy(schedule, block_at(all, (root + i) % team->size), subtree_part(&tree, i, 1));
    if (tree.position) {
        schedule_receive(schedule, place_at(team, -tree.span), tree.packed);
        schedule_wait(schedule);
        schedule_copy(schedule, subtree_part(&tree, 0, 1), mine);
    }
    for (int span = tree.span / 2; span; span /= 2)
        if (span < tree.size)
            schedule_send(schedule, place_at(team, span), subtree_part(&tree, span, span));
    schedule_wait(schedule);
}
