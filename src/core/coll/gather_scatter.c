#include "core/coll/gather_scatter.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/direct_exchange.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team.h"

/* A tree saves messages but moves each block several times, which pays for small blocks only. */
enum { TREE_MIN_RANKS = 8, TREE_MAX_BLOCK_BYTES = 2048 };

static bool uses_tree(const struct team *team, MPI_Count block_bytes)
{
    return team->size >= TREE_MIN_RANKS && !team->oversubscribed && block_bytes <= TREE_MAX_BLOCK_BYTES;
}

/* A member of a binomial tree, with room for the packed blocks of the subtree that starts with it. */
struct binomial_subtree {
    int position; /* of this member in the tree, whose root is at 0 */
    int distance; /* to its parent */
    int size;     /* how many members the subtree has */
    MPI_Count block_bytes;
    struct buffer packed;
};

static struct binomial_subtree subtree_of(struct schedule *schedule, const struct team *team, int root,
                                          MPI_Count bytes)
{
    struct binomial_subtree tree = {.position = (team->rank - root + team->size) % team->size, .distance = 1};
    while (tree.distance < team->size && !(tree.position & tree.distance))
        tree.distance *= 2;
    tree.size = tree.distance < team->size - tree.position ? tree.distance : team->size - tree.position;
    tree.block_bytes = bytes;
    tree.packed = scratch_bytes(schedule, tree.size * bytes);
    return tree;
}

static struct buffer subtree_part(const struct binomial_subtree *tree, int first, int count)
{
    int end = first + count < tree->size ? first + count : tree->size;
    return buffer_slice(tree->packed, first * tree->block_bytes, end * tree->block_bytes);
}

static int peer_at(const struct team *team, int distance)
{
    return team_peer(team, (team->rank + distance + team->size) % team->size);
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
            direct_exchange(schedule, team, NULL, all);
        else
            schedule_send(schedule, team_peer(team, root), mine);
        schedule_wait(schedule);
        return;
    }
    struct binomial_subtree tree = subtree_of(schedule, team, root, bytes);
    for (int distance = 1; distance < tree.size; distance *= 2)
        schedule_receive(schedule, peer_at(team, distance), subtree_part(&tree, distance, distance));
    schedule_wait(schedule);
    if (tree.position) {
        schedule_copy(schedule, mine, subtree_part(&tree, 0, 1));
        schedule_send(schedule, peer_at(team, -tree.distance), tree.packed);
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
            direct_exchange(schedule, team, all, NULL);
        else
            schedule_receive(schedule, team_peer(team, root), mine);
        schedule_wait(schedule);
        return;
    }
    struct binomial_subtree tree = subtree_of(schedule, team, root, bytes);
    for (int i = 1; !tree.position && i < team->size; i++)
        schedule_copy(schedule, block_at(all, (root + i) % team->size), subtree_part(&tree, i, 1));
    if (tree.position) {
        schedule_receive(schedule, peer_at(team, -tree.distance), tree.packed);
        schedule_wait(schedule);
        schedule_copy(schedule, subtree_part(&tree, 0, 1), mine);
    }
    for (int distance = tree.distance / 2; distance; distance /= 2)
        if (distance < tree.size)
            schedule_send(schedule, peer_at(team, distance), subtree_part(&tree, distance, distance));
    schedule_wait(schedule);
}

enum root_direction { TO_ROOT, FROM_ROOT };

static int check_arguments(bool gathers, struct buffer *mine, struct blocks_view *all, int root,
                           struct comm *comm)
{
    int error = arguments_check_root(root, comm);
    if (error || root == MPI_PROC_NULL)
        return error;
    if (is_root(root, comm))
        error = arguments_check_blocks(gathers ? "recv" : "send", all, comm->peers->size);
    if (error || root == MPI_ROOT)
        return error;
    if (is_root(root, comm) && mine->address == MPI_IN_PLACE) {
        *mine = block_at(all, root);
        return MPI_SUCCESS;
    }
    error = arguments_check_buffer(gathers ? "send" : "recv", mine);
    if (error || !is_root(root, comm))
        return error;
    return arguments_check_not_aliased(*mine, block_at(all, root));
}

/* Blocks of different sizes, and those between two groups, go straight to the root. */
static void gather(struct schedule *schedule, const struct team *peers, struct buffer mine,
                   const struct blocks_view *all, int root)
{
    const struct comm *comm = schedule->comm;
    if (!comm->inter && !all->varied) {
        algorithm_gather(schedule, peers, mine, all, root);
    } else if (is_root(root, comm)) {
        if (!comm->inter)
            schedule_copy(schedule, mine, block_at(all, root));
        direct_exchange(schedule, peers, NULL, all);
    } else if (root != MPI_PROC_NULL && buffer_bytes(mine)) {
        schedule_send(schedule, team_peer(peers, root), mine);
    }
}

static void scatter(struct schedule *schedule, const struct team *peers, const struct blocks_view *all,
                    struct buffer mine, int root)
{
    const struct comm *comm = schedule->comm;
    if (!comm->inter && !all->varied) {
        algorithm_scatter(schedule, peers, all, mine, root);
    } else if (is_root(root, comm)) {
        if (!comm->inter)
            schedule_copy(schedule, block_at(all, root), mine);
        direct_exchange(schedule, peers, all, NULL);
    } else if (root != MPI_PROC_NULL && buffer_bytes(mine)) {
        schedule_receive(schedule, team_peer(peers, root), mine);
    }
}

static int gather_or_scatter(enum root_direction direction, struct buffer mine, struct blocks_view all,
                             int root, struct comm *comm, const struct coll_form *form)
{
    int error = check_arguments(direction == TO_ROOT, &mine, &all, root, comm);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (direction == TO_ROOT)
        gather(schedule, &peers, mine, &all, root);
    else
        scatter(schedule, &peers, &all, mine, root);
    return coll_end(schedule, form);
}

int coll_gather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                const struct coll_form *form)
{
    return gather_or_scatter(TO_ROOT, (struct buffer){(void *)sendbuf, sendcount, sendtype},
                             blocks_even(recvbuf, recvcount, recvtype), root, comm, form);
}

int coll_gatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 struct counts recvcounts, struct counts displs, struct datatype *recvtype, int root,
                 struct comm *comm, const struct coll_form *form)
{
    return gather_or_scatter(TO_ROOT, (struct buffer){(void *)sendbuf, sendcount, sendtype},
                             blocks_varied(recvbuf, recvcounts, displs, recvtype, NULL), root, comm, form);
}

int coll_scatter(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                 const struct coll_form *form)
{
    return gather_or_scatter(FROM_ROOT, (struct buffer){recvbuf, recvcount, recvtype},
                             blocks_even(sendbuf, sendcount, sendtype), root, comm, form);
}

int coll_scatterv(const void *sendbuf, struct counts sendcounts, struct counts displs,
                  struct datatype *sendtype, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                  int root, struct comm *comm, const struct coll_form *form)
{
    return gather_or_scatter(FROM_ROOT, (struct buffer){recvbuf, recvcount, recvtype},
                             blocks_varied(sendbuf, sendcounts, displs, sendtype, NULL), root, comm, form);
}
