#include "core/coll/slot_movement.h"

#include "core/coll/scratch_memory.h"
#include "core/coll/slot_steps.h"

#include <sys/param.h>

static void hear_from(struct schedule *schedule, int number, const struct team *writers)
{
    for (int i = 0; i < writers->size; i++)
        if (i != writers->rank)
            slot_step_take(schedule, number, team_peer(writers, i), buffer_of_bytes(NULL, 0));
}

/* Once the subtree has arrived, a member tells its parent, or if it is in the top, these readers. */
static void report_arrival(struct schedule *schedule, const struct host_tree *tree, int number,
                           struct slot_readers readers_of_top)
{
    if (tree->children.size) {
        hear_from(schedule, number, &tree->children);
        schedule_wait(schedule);
    }
    bool is_in_top = tree->parent == HOST_TREE_NO_PARENT;
    slot_step_publish(schedule, number,
                      is_in_top ? readers_of_top : readers_between(tree->parent, tree->parent + 1),
                      buffer_of_bytes(NULL, 0));
}

void slot_barrier(struct schedule *schedule, const struct host_tree *tree)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    int up = slot_steps_reserve(schedule, tree, 2);
    int down = up + 1;
    report_arrival(schedule, tree, up, readers_in(&tree->top, -1));
    if (tree->parent == HOST_TREE_NO_PARENT)
        hear_from(schedule, up, &tree->top);
    else
        slot_step_take(schedule, down, tree->parent, nothing);
    schedule_wait(schedule);
    if (tree->children.size) {
        slot_step_publish(schedule, down, readers_in(&tree->children, -1), nothing);
        schedule_wait(schedule);
    }
}

void slot_fan_in(struct schedule *schedule, const struct host_tree *tree)
{
    int up = slot_steps_reserve(schedule, tree, 1);
    report_arrival(schedule, tree, up, readers_between(0, 1));
    if (tree->host.rank == 0)
        hear_from(schedule, up, &tree->top);
    schedule_wait(schedule);
}

/* The root serves the top itself, wherever in the tree it is. */
static void bcast_chunk(struct schedule *schedule, const struct host_tree *tree, struct buffer chunk,
                        int root)
{
    int to_top = slot_steps_reserve(schedule, tree, tree->is_flat ? 1 : 2);
    int down = to_top + 1;
    if (tree->host.rank == root) {
        slot_step_publish(schedule, to_top, readers_in(&tree->top, -1), chunk);
    } else {
        bool is_in_top = tree->parent == HOST_TREE_NO_PARENT;
        slot_step_take(schedule, is_in_top ? to_top : down, is_in_top ? root : tree->parent, chunk);
        if (tree->children.size)
            schedule_wait(schedule);
    }
    if (tree->children.size)
        slot_step_publish(schedule, down, readers_in(&tree->children, root), chunk);
    schedule_wait(schedule);
}

/* A writer that has run out of slots sends its next chunk as messages, and so waits for its readers. */
void slot_bcast(struct schedule *schedule, const struct host_tree *tree, struct buffer buffer, int root)
{
    MPI_Count bytes = buffer_bytes(buffer);
    MPI_Count step = schedule->thresholds->slot_chunk_bytes;
    if (likely(bytes <= step)) {
        bcast_chunk(schedule, tree, buffer, root);
        return;
    }
    bool dense = buffer.datatype->dense;
    struct buffer packed =
        dense ? buffer_of_bytes(buffer_start(&buffer), bytes) : scratch_bytes(schedule, bytes);
    if (!dense && tree->host.rank == root)
        schedule_copy(schedule, buffer, packed);
    for (MPI_Count first = 0; first < bytes; first += step)
        bcast_chunk(schedule, tree, buffer_slice(packed, first, MIN(first + step, bytes)), root);
    if (!dense && tree->host.rank != root)
        schedule_copy(schedule, packed, buffer);
}

void slot_allgather(struct schedule *schedule, const struct host_tree *tree, struct buffer mine,
                    const struct blocks_view *all)
{
    const struct team *team = &tree->top;
    int number = slot_steps_reserve(schedule, tree, 1);
    if (buffer_bytes(mine))
        slot_step_publish(schedule, number, readers_in(team, -1), mine);
    schedule_copy(schedule, mine, block_at(all, team->rank));
    for (int distance = 1; distance < team->size; distance++) {
        int writer = team_rank_at(team, -distance);
        struct buffer block = block_at(all, writer);
        if (buffer_bytes(block))
            slot_step_take(schedule, number, writer, block);
    }
    schedule_wait(schedule);
}

void slot_alltoall(struct schedule *schedule, const struct host_tree *tree, const struct blocks_view *send,
                   const struct blocks_view *receive)
{
    const struct team *team = &tree->top;
    int number = slot_steps_reserve(schedule, tree, 1);
    MPI_Count each = buffer_bytes(block_at(receive, 0));
    struct slot_part part = {.offset = team->rank * each, .whole = team->size * each};
    struct buffer whole = {(void *)send->address, send->count * team->size, send->datatype};
    slot_step_publish(schedule, number, readers_of_parts(team), whole);
    schedule_copy(schedule, block_at(send, team->rank), block_at(receive, team->rank));
    for (int distance = 1; distance < team->size; distance++) {
        int writer = team_rank_at(team, -distance);
        slot_step_take_part(schedule, number, writer, part, block_at(receive, writer));
    }
    schedule_wait(schedule);
}
