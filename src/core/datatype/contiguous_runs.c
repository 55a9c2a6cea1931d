#include "core/datatype/contiguous_runs.h"

#include "base/compiler.h"
#include "core/datatype/dataloop_walk.h"

/* Holds one run back, to join it with those that continue it. */
struct joiner {
    struct walker walker;
    datatype_visitor *visit;
    void *context;
    uintptr_t address;
    size_t length;
};

static void joiner_flush(struct joiner *joiner)
{
    if (joiner->length && !joiner->walker.stopped)
        joiner->walker.stopped =
            !joiner->visit(joiner->context, (MPI_Count)joiner->address, (MPI_Count)joiner->length);
    joiner->length = 0;
}

static void joiner_add(struct joiner *joiner, uintptr_t address, size_t length)
{
    if (address != joiner->address + joiner->length) {
        joiner_flush(joiner);
        joiner->address = address;
    }
    joiner->length += length;
}

static void join_strided(struct walker *walker, const struct strided_blocks *blocks, size_t size)
{
    for (size_t i = 0; i < blocks->count && !walker->stopped; i++)
        joiner_add(container_of(walker, struct joiner, walker), blocks->address + i * blocks->stride, size);
}

static void join_listed(struct walker *walker, const struct strided_blocks *blocks,
                        const struct dataloop_body *body, size_t first, size_t end)
{
    for (size_t i = 0; i < blocks->count && !walker->stopped; i++)
        for (const struct dataloop_run *run = body->runs + first; run < body->runs + end && !walker->stopped;
             run++)
            joiner_add(container_of(walker, struct joiner, walker),
                       blocks->address + i * blocks->stride + run->displacement, run[1].start - run->start);
}

bool datatype_visit_runs(const struct datatype *datatype, MPI_Count offset, MPI_Count length,
                         datatype_visitor *visit, void *context)
{
    struct joiner joiner = {
        .walker = {.strided = join_strided, .listed = join_listed}, .visit = visit, .context = context};
    dataloop_walk(&joiner.walker, datatype, 0, offset, length);
    joiner_flush(&joiner);
    return !joiner.walker.stopped;
}
