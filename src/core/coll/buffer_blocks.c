#include "core/coll/buffer_blocks.h"

/* The blocks from order[*next] on that follow each other in the user's buffer, as one. */
static struct buffer next_run(const struct blocks_view *blocks, const int *order, int count, int *next)
{
    struct buffer run = block_at(blocks, order[(*next)++]);
    for (; !blocks->varied && *next < count && order[*next] == order[*next - 1] + 1; (*next)++)
        run.count += blocks->count;
    return run;
}

void blocks_pack(struct schedule *schedule, const struct blocks_view *blocks, const int *order, int count,
                 struct buffer packed)
{
    MPI_Count offset = 0;
    for (int next = 0; next < count;) {
        struct buffer run = next_run(blocks, order, count, &next);
        schedule_copy(schedule, run, buffer_slice(packed, offset, offset + buffer_bytes(run)));
        offset += buffer_bytes(run);
    }
}

void blocks_unpack(struct schedule *schedule, struct buffer packed, const struct blocks_view *blocks,
                   const int *order, int count)
{
    MPI_Count offset = 0;
    for (int next = 0; next < count;) {
        struct buffer run = next_run(blocks, order, count, &next);
        schedule_copy(schedule, buffer_slice(packed, offset, offset + buffer_bytes(run)), run);
        offset += buffer_bytes(run);
    }
}
