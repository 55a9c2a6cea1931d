#include "core/datatype/dataloop_walk.h"

#include <sys/param.h>

static void walk_loop(struct walker *walker, const struct dataloop *loop, uintptr_t base, MPI_Count offset,
                      MPI_Count length);

static void walk_run(struct walker *walker, uintptr_t address, MPI_Count length)
{
    walker->strided(walker, &(struct strided_blocks){.address = address, .count = 1}, length);
}

static void walk_whole_blocks(struct walker *walker, const struct dataloop *loop, uintptr_t address,
                              size_t count)
{
    const struct dataloop_body *body = loop->body;
    struct strided_blocks blocks = {.address = address, .count = count, .stride = loop->stride};
    if (!body) {
        walker->strided(walker, &blocks, loop->size);
        return;
    }
    if (!body->loops) {
        walker->listed(walker, &blocks, body, 0, body->count);
        return;
    }
    for (; count && !walker->stopped; count--, address += loop->stride)
        for (const struct dataloop *part = body->loops; part < body->loops + body->count && !walker->stopped;
             part++)
            walk_whole_blocks(walker, part, address + part->displacement, part->count);
}

/* The part that holds this byte of the body's packed form. */
static size_t find_part(const struct dataloop_body *body, MPI_Count offset)
{
    if (body->common_size)
        return offset / body->common_size;
    size_t low = 0;
    size_t high = body->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (body->runs[middle].start <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Walks what one part has of the range [offset, end) of its body. */
static void walk_part(struct walker *walker, const struct dataloop_body *body, size_t index,
                      uintptr_t address, MPI_Count offset, MPI_Count end)
{
    const struct dataloop_run *run = &body->runs[index];
    MPI_Count from = MAX(offset, run->start);
    MPI_Count length = MIN(end, run[1].start) - from;
    if (body->loops)
        walk_loop(walker, &body->loops[index], address, from - run->start, length);
    else
        walk_run(walker, address + run->displacement + (from - run->start), length);
}

static void walk_within_block(struct walker *walker, const struct dataloop_body *body, uintptr_t address,
                              MPI_Count offset, MPI_Count length)
{
    if (!body) {
        walk_run(walker, address + offset, length);
        return;
    }
    MPI_Count end = offset + length;
    size_t first = find_part(body, offset);
    size_t last = find_part(body, end - 1);
    walk_part(walker, body, first, address, offset, end);
    if (first == last)
        return;
    if (!body->loops)
        walker->listed(walker, &(struct strided_blocks){.address = address, .count = 1}, body, first + 1,
                       last);
    for (size_t i = first + 1; body->loops && i < last && !walker->stopped; i++)
        walk_whole_blocks(walker, &body->loops[i], address + body->loops[i].displacement,
                          body->loops[i].count);
    walk_part(walker, body, last, address, offset, end);
}

static void walk_loop(struct walker *walker, const struct dataloop *loop, uintptr_t base, MPI_Count offset,
                      MPI_Count length)
{
    uintptr_t address = base + loop->displacement;
    uintptr_t stride = loop->stride;
    if (offset) {
        address += offset / loop->size * stride;
        offset %= loop->size;
    }
    if (offset) {
        MPI_Count head = MIN(length, loop->size - offset);
        walk_within_block(walker, loop->body, address, offset, head);
        address += stride;
        length -= head;
    }
    MPI_Count whole = length / loop->size;
    MPI_Count tail = length % loop->size;
    if (whole)
        walk_whole_blocks(walker, loop, address, whole);
    if (tail)
        walk_within_block(walker, loop->body, address + whole * stride, 0, tail);
}

void dataloop_walk(struct walker *walker, const struct datatype *datatype, uintptr_t buffer, MPI_Count offset,
                   MPI_Count length)
{
    if (!length)
        return;
    /* One element may be one run, although its extent is greater. */
    bool is_run = datatype->dataloop.count == 1 && !datatype->dataloop.body;
    if (datatype->dense || (is_run && offset + length <= datatype->size)) {
        walk_run(walker, buffer + datatype->true_lower_bound + offset, length);
        return;
    }
    /* Where the next element only continues the outermost loop, all of them are walked as that one loop. */
    struct dataloop loop = datatype->dataloop;
    if (loop.count == 1)
        loop.stride = datatype->extent;
    if ((uintptr_t)loop.count * loop.stride == (uintptr_t)datatype->extent) {
        walk_loop(walker, &loop, buffer, offset, length);
        return;
    }
    buffer += offset / datatype->size * (uintptr_t)datatype->extent;
    for (offset %= datatype->size; length && !walker->stopped; offset = 0, buffer += datatype->extent) {
        MPI_Count step = MIN(length, datatype->size - offset);
        if (step == datatype->size)
            walk_whole_blocks(walker, &loop, buffer + loop.displacement, loop.count);
        else
            walk_loop(walker, &loop, buffer, offset, step);
        length -= step;
    }
}
