#include "core/coll/gather_scatter_algorithms.h"

#include "core/coll/direct_exchange.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team_hierarchy.h"

#include <sys/param.h>

/* A tree saves messages but moves each block several times, which pays for small blocks only. */
static bool uses_tree(const struct schedule *schedule, const struct team *team, MPI_Count block_bytes)
{
    return team->size >= schedule->thresholds->gather_tree_min_ranks && !team->oversubscribed &&
           block_bytes <= schedule->thresholds->gather_tree_max_bytes;
}

/* A node of a binomial tree, with room for the packed blocks of the subtree that starts with it. The nodes
 * are the ranks of the team, or if it has a hierarchy, its hosts. A host's leader acts for it, and on the
 * root's host the root. */
struct subtree {
    const struct team_hierarchy *hierarchy;
    const struct team *nodes;
    int root_node, root_peer;
    int local_root; /* the rank on this host that acts for it */
    int position;   /* in the tree, whose root is at 0 */
    int distance;   /* to its parent */
    int size;       /* how many nodes the subtree has */
    MPI_Count block_bytes;
    struct buffer packed;
};

/* Of the first `count` nodes from this one on, round the ring. */
static MPI_Count bytes_of_nodes(const struct subtree *tree, int count)
{
    if (!tree->hierarchy)
        return count * tree->block_bytes;
    int end = tree->nodes->rank + count;
    int wrapped = MAX(end - tree->nodes->size, 0);
    int ranks = team_hierarchy_ranks_before(tree->hierarchy, end - wrapped) -
                team_hierarchy_ranks_before(tree->hierarchy, tree->nodes->rank) +
                team_hierarchy_ranks_before(tree->hierarchy, wrapped);
    return ranks * tree->block_bytes;
}

static bool acts_for_node(const struct subtree *tree)
{
    return !tree->hierarchy || tree->hierarchy->host.rank == tree->local_root;
}

static struct subtree subtree_of(struct schedule *schedule, const struct team *team, int root,
                                 MPI_Count bytes)
{
    struct subtree tree = {.hierarchy = team->hierarchy,
                           .nodes = team,
                           .root_node = root,
                           .root_peer = team_peer(team, root),
                           .distance = 1,
                           .block_bytes = bytes};
    if (team->hierarchy) {
        tree.nodes = &team->hierarchy->leaders;
        tree.root_node = team_hierarchy_host_of(team->hierarchy, root);
        tree.local_root =
            tree.root_node == tree.nodes->rank ? team_find_peer(&team->hierarchy->host, root) : 0;
    }
    int node_count = tree.nodes->size;
    tree.position = (tree.nodes->rank - tree.root_node + node_count) % node_count;
    while (tree.distance < node_count && !(tree.position & tree.distance))
        tree.distance *= 2;
    tree.size = MIN(tree.distance, node_count - tree.position);
    tree.packed = scratch_bytes(schedule, acts_for_node(&tree) ? bytes_of_nodes(&tree, tree.size) : 0);
    return tree;
}

static struct buffer subtree_part(const struct subtree *tree, int first, int count)
{
    return buffer_slice(tree->packed, bytes_of_nodes(tree, first),
                        bytes_of_nodes(tree, MIN(first + count, tree->size)));
}

static int peer_at(const struct subtree *tree, int distance)
{
    int node = team_rank_at(tree->nodes, distance);
    return node == tree->root_node ? tree->root_peer : team_peer(tree->nodes, node);
}

/* At the root: copies between the user's blocks and the packed ones, which begin with those of its node. */
static void copy_at_root(struct schedule *schedule, const struct team *team, const struct subtree *tree,
                         const struct blocks_view *all, bool packs)
{
    int *order = tree->hierarchy ? team_hierarchy_order(tree->hierarchy) : NULL;
    int first = tree->hierarchy ? team_hierarchy_ranks_before(tree->hierarchy, tree->root_node) : team->rank;
    for (int i = 0; i < team->size; i++) {
        int index = (first + i) % team->size;
        struct buffer block = block_at(all, order ? order[index] : index);
        struct buffer room = buffer_slice(tree->packed, i * tree->block_bytes, (i + 1) * tree->block_bytes);
        schedule_copy(schedule, packs ? block : room, packs ? room : block);
    }
    free(order);
}

static void gather_tree(struct schedule *schedule, const struct team *team, struct buffer mine,
                        const struct blocks_view *all, int root)
{
    struct subtree tree = subtree_of(schedule, team, root, buffer_bytes(mine));
    struct blocks_view own = blocks_even(tree.packed.address, tree.block_bytes, tree.packed.datatype);
    if (tree.hierarchy)
        algorithm_gather(schedule, &tree.hierarchy->host, mine, &own, tree.local_root);
    else
        schedule_copy(schedule, mine, block_at(&own, 0));
    if (!acts_for_node(&tree))
        return;
    for (int distance = 1; distance < tree.size; distance *= 2)
        schedule_receive(schedule, peer_at(&tree, distance), subtree_part(&tree, distance, distance));
    schedule_wait(schedule);
    if (tree.position) {
        schedule_send(schedule, peer_at(&tree, -tree.distance), tree.packed);
        schedule_wait(schedule);
    } else {
        copy_at_root(schedule, team, &tree, all, false);
    }
}

static void scatter_tree(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                         struct buffer mine, int root)
{
    struct subtree tree = subtree_of(schedule, team, root, buffer_bytes(mine));
    struct blocks_view own = blocks_even(tree.packed.address, tree.block_bytes, tree.packed.datatype);
    if (team->rank == root) {
        copy_at_root(schedule, team, &tree, all, true);
    } else if (acts_for_node(&tree)) {
        schedule_receive(schedule, peer_at(&tree, -tree.distance), tree.packed);
        schedule_wait(schedule);
    }
    for (int distance = tree.distance / 2; acts_for_node(&tree) && distance; distance /= 2)
        if (distance < tree.size)
            schedule_send(schedule, peer_at(&tree, distance), subtree_part(&tree, distance, distance));
    /* The root's own block is in place already, and its send buffer must not be written. */
    struct buffer destination = team->rank == root ? block_at(&own, tree.local_root) : mine;
    if (tree.hierarchy)
        algorithm_scatter(schedule, &tree.hierarchy->host, &own, destination, tree.local_root);
    else
        schedule_copy(schedule, block_at(&own, 0), destination);
    schedule_wait(schedule);
}

void algorithm_gather(struct schedule *schedule, const struct team *team, struct buffer mine,
                      const struct blocks_view *all, int root)
{
    if (team->rank == root) {
        schedule_copy(schedule, mine, block_at(all, root));
        mine = block_at(all, root);
    }
    if (!buffer_bytes(mine))
        return;
    if (uses_tree(schedule, team, buffer_bytes(mine))) {
        gather_tree(schedule, team, mine, all, root);
    } else if (team->rank == root) {
        direct_exchange(schedule, team, NULL, all);
    } else {
        schedule_send(schedule, team_peer(team, root), mine);
        schedule_wait(schedule);
    }
}

void algorithm_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                       struct buffer mine, int root)
{
    struct buffer block = team->rank == root ? block_at(all, root) : mine;
    if (!buffer_bytes(block))
        return;
    if (uses_tree(schedule, team, buffer_bytes(block))) {
        schedule_copy(schedule, block, mine);
        scatter_tree(schedule, team, all, block, root);
    } else if (team->rank == root) {
        direct_scatter(schedule, team, all, mine);
    } else {
        schedule_receive(schedule, team_peer(team, root), mine);
        schedule_wait(schedule);
    }
}
