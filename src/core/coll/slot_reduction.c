#include "core/coll/slot_reduction.h"

#include "core/coll/scratch_memory.h"
#include "core/coll/slot_steps.h"

#include <sys/param.h>

/* A result that grows from its right operand to its left one, since a user's function overwrites the right.
 */
struct fold {
    int number;            /* of the publications that it combines */
    struct slot_part part; /* of each */
    struct buffer out;
    bool has_value;
    const void *value; /* so far: `out`, or this member's own operand */
    /* Where an operand goes that cannot be combined as it arrives. It is allocated when it is first needed.
     */
    bool has_arrival;
    void *arrival;
};

static ALWAYS_INLINE void fold_published(struct schedule *schedule, struct fold *fold, int writer)
{
    bool needs_copy = fold->has_value && !schedule_can_combine_on_arrival(schedule, fold->out);
    if (needs_copy && !fold->has_arrival)
        fold->arrival = scratch_like(schedule, fold->out).address;
    fold->has_arrival |= needs_copy;
    if (!fold->has_value)
        slot_step_take_part(schedule, fold->number, writer, fold->part, fold->out);
    else if (needs_copy)
        slot_step_take_part(schedule, fold->number, writer, fold->part, buffer_at(fold->out, fold->arrival));
    else
        slot_step_combine(schedule, fold->number, writer, fold->part, fold->value, fold->out);
    /* This member's own publication may be messages that the others receive only later. */
    schedule_wait_for_receives(schedule);
    if (needs_copy)
        schedule_combine(schedule, fold->arrival, fold->value, fold->out);
    fold->value = fold->out.address;
    fold->has_value = true;
}

static ALWAYS_INLINE void fold_own(struct schedule *schedule, struct fold *fold, const void *own)
{
    if (fold->has_value)
        schedule_combine(schedule, own, fold->value, fold->out);
    fold->value = fold->has_value ? fold->out.address : own;
    fold->has_value = true;
}

/* Combines what the members of the top have published, in their order, and waits for all transfers. `own`
 * stands for this member's publication. If the result overlaps that, it takes a detour. */
static ALWAYS_INLINE void fold_top(struct schedule *schedule, const struct host_tree *tree, struct fold fold,
                                   const void *own, bool overlaps)
{
    struct buffer out = fold.out;
    if (overlaps)
        fold.out = scratch_like(schedule, out);
    for (int i = tree->top.size - 1; i >= 0; i--) {
        if (i == tree->top.rank)
            fold_own(schedule, &fold, own);
        else
            fold_published(schedule, &fold, team_peer(&tree->top, i));
    }
    schedule_wait(schedule);
    schedule_copy(schedule, buffer_at(out, fold.value), out);
}

static ALWAYS_INLINE struct fold fold_of_whole(int number, struct buffer out)
{
    return (struct fold){.number = number, .part = part_like(out), .out = out};
}

/* Combines the subtree's values. The result is published to the parent, or in the top to these readers. */
static ALWAYS_INLINE struct buffer reduce_upwards(struct schedule *schedule, const struct host_tree *tree,
                                                  int number, struct buffer in,
                                                  struct slot_readers readers_of_top)
{
    if (tree->children.size) {
        struct fold fold = fold_of_whole(number, scratch_like(schedule, in));
        fold_own(schedule, &fold, in.address);
        for (int i = 0; i < tree->children.size; i++)
            fold_published(schedule, &fold, team_peer(&tree->children, i));
        in = fold.out;
    }
    bool is_in_top = tree->parent == HOST_TREE_NO_PARENT;
    slot_step_publish(schedule, number,
                      is_in_top ? readers_of_top : readers_between(tree->parent, tree->parent + 1), in);
    return in;
}

void slot_reduce(struct schedule *schedule, const struct host_tree *tree, struct buffer in, void *out,
                 int root)
{
    int up = slot_steps_reserve(schedule, tree, 1);
    const void *own = reduce_upwards(schedule, tree, up, in, readers_between(root, root + 1)).address;
    if (tree->host.rank == root)
        fold_top(schedule, tree, fold_of_whole(up, buffer_at(in, out)), own, own == out);
    else
        schedule_wait(schedule);
}

/* If each member of the top combines all values, that saves a step but repeats the work. A short value counts
 * as LEAST_BYTES, for the cost of reading a slot at all: by default a top of 13 or more has one root. */
static bool top_exchange_pays(const struct schedule *schedule, const struct host_tree *tree, struct buffer in)
{
    enum { LEAST_BYTES = 384 };
    MPI_Count repeated_bytes = (tree->top.size - 2) * MAX(buffer_bytes(in), LEAST_BYTES);
    return repeated_bytes <= schedule->thresholds->slot_exchange_max_bytes;
}

void slot_allreduce(struct schedule *schedule, const struct host_tree *tree, const struct buffer *input,
                    void *out)
{
    struct buffer in = *BUFFER_REFERENCE(*input);
    struct buffer result = buffer_at(in, out);
    if (!top_exchange_pays(schedule, tree, in)) {
        slot_reduce(schedule, tree, in, out, team_peer(&tree->top, 0));
        slot_bcast(schedule, tree, result, team_peer(&tree->top, 0));
        return;
    }
    int up = slot_steps_reserve(schedule, tree, 2);
    int down = up + 1;
    const void *own = reduce_upwards(schedule, tree, up, in, readers_in(&tree->top, -1)).address;
    if (tree->parent == HOST_TREE_NO_PARENT) {
        fold_top(schedule, tree, fold_of_whole(up, result), own, own == out);
    } else {
        schedule_wait(schedule);
        slot_step_take(schedule, down, tree->parent, result);
        schedule_wait(schedule);
    }
    if (tree->children.size) {
        slot_step_publish(schedule, down, readers_in(&tree->children, -1), result);
        schedule_wait(schedule);
    }
}

/* The part of a chunk that a rank combines. */
static MPI_Count part_start(struct buffer chunk, const struct team *team, int rank)
{
    return slot_part_start(chunk.count, rank, team->size);
}

static struct buffer part_of(struct buffer chunk, const struct team *team, int rank)
{
    return buffer_slice(chunk, part_start(chunk, team, rank), part_start(chunk, team, rank + 1));
}

/* `fold` has the room for this member's part of the result. */
static void reduce_chunk(struct schedule *schedule, const struct host_tree *tree, struct buffer in,
                         struct buffer out, struct fold *fold, int root)
{
    const struct team *team = &tree->top;
    int results = slot_steps_reserve(schedule, tree, 2) + 1;
    fold->number = results - 1;
    fold->part = (struct slot_part){part_start(in, team, team->rank) * in.datatype->size, buffer_bytes(in)};
    fold->has_value = false;
    slot_step_publish(schedule, fold->number, readers_of_parts(team), in);
    /* In place this overwrites a part of the publication, but one that no reader uses. */
    fold_own(schedule, fold, part_of(in, team, team->rank).address);
    for (int distance = 1; distance < team->size; distance++)
        fold_published(schedule, fold, team_rank_at(team, -distance));
    schedule_wait(schedule);

    bool to_all = root == SLOT_ALL_RANKS;
    slot_step_publish(schedule, results, to_all ? readers_in(team, -1) : readers_between(root, root + 1),
                      fold->out);
    for (int distance = 1; (to_all || root == team->rank) && distance < team->size; distance++) {
        int writer = team_rank_at(team, -distance);
        slot_step_take(schedule, results, writer, part_of(out, team, writer));
    }
    schedule_wait(schedule);
}

/* Whoever has all of one round's publications knows that the others are done with the round before. So a few
 * chunks' worth of slots is always enough. */
void slot_reduce_in_parts(struct schedule *schedule, const struct host_tree *tree, struct buffer in,
                          void *out, int root)
{
    const struct team *team = &tree->top;
    MPI_Count step = MAX(schedule->thresholds->slot_chunk_bytes / in.datatype->size, team->size);
    struct buffer largest_part = buffer_slice(in, 0, MIN(step, in.count) / team->size + 1);
    bool gets_result = root == SLOT_ALL_RANKS || root == team->rank;
    struct buffer spare = gets_result ? largest_part : scratch_like(schedule, largest_part);
    struct fold fold = {.has_arrival = !schedule_can_combine_on_arrival(schedule, in)};
    if (fold.has_arrival)
        fold.arrival = scratch_like(schedule, largest_part).address;
    for (MPI_Count first = 0; first < in.count; first += step) {
        struct buffer result = buffer_slice(buffer_at(in, out), first, MIN(first + step, in.count));
        fold.out = part_of(result, team, team->rank);
        if (!gets_result)
            fold.out.address = spare.address;
        reduce_chunk(schedule, tree, buffer_slice(in, first, first + result.count), result, &fold, root);
    }
}

void slot_reduce_scatter(struct schedule *schedule, const struct host_tree *tree, struct buffer in, void *out,
                         const MPI_Count *bounds)
{
    const struct team *team = &tree->top;
    struct buffer own = buffer_slice(in, bounds[team->rank], bounds[team->rank + 1]);
    struct fold fold = {.number = slot_steps_reserve(schedule, tree, 1),
                        .part = {bounds[team->rank] * in.datatype->size, buffer_bytes(in)},
                        .out = buffer_at(own, out)};
    slot_step_publish(schedule, fold.number, readers_in(team, -1), in);
    fold_top(schedule, tree, fold, own.address, in.address == out);
}
