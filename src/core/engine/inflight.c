#include "core/engine/inflight.h"

#include "base/memory.h"
#include "core/engine/state.h"

enum { FIRST_CAPACITY = 64 };

/* A transfer lies at its number modulo the capacity, and a number whose place is taken is skipped. */

static void grow(struct engine *engine)
{
    size_t larger = engine->inflight_capacity ? 2 * engine->inflight_capacity : FIRST_CAPACITY;
    struct transfer **moved = memory_zeroed(larger, sizeof(struct transfer *));
    for (size_t i = 0; i < engine->inflight_capacity; i++)
        if (engine->inflight[i])
            moved[engine->inflight[i]->number & (larger - 1)] = engine->inflight[i];
    free(engine->inflight);
    engine->inflight = moved;
    engine->inflight_capacity = larger;
}

void inflight_add(struct transfer *transfer)
{
    struct engine *engine = transfer_engine(transfer);
    if (transfer->number)
        return;
    if (2 * ++engine->inflight_count > engine->inflight_capacity)
        grow(engine);
    while (!++engine->latest_number ||
           engine->inflight[engine->latest_number & (engine->inflight_capacity - 1)])
        continue;
    transfer->number = engine->latest_number;
    engine->inflight[engine->latest_number & (engine->inflight_capacity - 1)] = transfer;
}

void inflight_remove(struct transfer *transfer)
{
    struct engine *engine = transfer_engine(transfer);
    engine->inflight[transfer->number & (engine->inflight_capacity - 1)] = NULL;
    transfer->number = 0;
    engine->inflight_count--;
}

struct transfer *inflight_find(uint32_t number, const struct process *process)
{
    const struct engine *engine = process->engine;
    struct transfer *transfer =
        engine->inflight_count ? engine->inflight[number & (engine->inflight_capacity - 1)] : NULL;
    return transfer && transfer->number == number && transfer->envelope.peer == process ? transfer : NULL;
}

struct transfer *inflight_next(struct engine *engine, size_t *cursor)
{
    while (engine->inflight_count && *cursor < engine->inflight_capacity)
        if (engine->inflight[(*cursor)++])
            return engine->inflight[*cursor - 1];
    return NULL;
}
