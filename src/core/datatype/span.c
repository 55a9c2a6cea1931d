#include "core/datatype/span.h"

#include "base/compiler.h"
#include "core/datatype/dataloop_walk.h"

#include <sys/param.h>

struct span_finder {
    struct walker walker;
    MPI_Count widest_gap, greatest_length;
    struct datatype_span span;
};

/* False, from then on, if the run does not belong to the span. */
static bool add_run(struct span_finder *finder, uintptr_t address, MPI_Count size)
{
    struct datatype_span *span = &finder->span;
    if (!span->bytes) {
        *span = (struct datatype_span){.displacement = (MPI_Count)address, .length = size, .bytes = size};
        return true;
    }
    MPI_Count gap = (MPI_Count)(address - (uintptr_t)span->displacement - (uintptr_t)span->length);
    if (gap < 0 || gap > finder->widest_gap || size > finder->greatest_length - span->length - gap)
        finder->walker.stopped = true;
    if (finder->walker.stopped)
        return false;
    span->length += gap + size;
    span->bytes += size;
    return true;
}

static void add_strided(struct walker *walker, const struct strided_blocks *blocks, size_t size)
{
    struct span_finder *finder = container_of(walker, struct span_finder, walker);
    struct datatype_span *span = &finder->span;
    if (!add_run(finder, blocks->address, (MPI_Count)size) || blocks->count == 1 ||
        !add_run(finder, blocks->address + blocks->stride, (MPI_Count)size))
        return;
    /* The others have the gap that the second had. */
    MPI_Count stride = (MPI_Count)blocks->stride;
    MPI_Count others = (MPI_Count)blocks->count - 2;
    MPI_Count taken = MIN(others, (finder->greatest_length - span->length) / stride);
    span->length += taken * stride;
    span->bytes += taken * (MPI_Count)size;
    walker->stopped = taken < others;
}

static void add_listed(struct walker *walker, const struct strided_blocks *blocks,
                       const struct dataloop_body *body, size_t first, size_t end)
{
    struct span_finder *finder = container_of(walker, struct span_finder, walker);
    for (size_t i = 0; i < blocks->count; i++)
        for (const struct dataloop_run *run = body->runs + first; run < body->runs + end; run++)
            if (!add_run(finder, blocks->address + i * blocks->stride + run->displacement,
                         run[1].start - run->start))
                return;
}

struct datatype_span datatype_find_span(const struct datatype *datatype, MPI_Count offset, MPI_Count length,
                                        MPI_Count widest_gap, MPI_Count greatest_length)
{
    struct span_finder finder = {.walker = {.strided = add_strided, .listed = add_listed},
                                 .widest_gap = widest_gap,
                                 .greatest_length = greatest_length};
    dataloop_walk(&finder.walker, datatype, 0, offset, length);
    return finder.span;
}
