#include "core/engine/inflight.h"

#include "base/memory.h"
#include "core/engine/engine_state.h"

#include <assert.h>

enum { FIRST_CAPACITY = 64 };

/* A transfer lies at its id modulo the capacity, which is a power of two. */
static struct transfer **slot_of(const struct engine *engine, uint32_t id)
{
    return &engine->inflight[id & (engine->inflight_capacity - 1)];
}

static void grow(struct engine *engine)
{
    size_t larger = engine->inflight_capacity ? 2 * engine->inflight_capacity : FIRST_CAPACITY;
    struct transfer **moved = memory_zeroed(larger, sizeof(struct transfer *));
    for (size_t i = 0; i < engine->inflight_capacity; i++)
        if (engine->inflight[i])
            moved[engine->inflight[i]->id & (larger - 1)] = engine->inflight[i];
    free(engine->inflight);
    engine->inflight = moved;
    engine->inflight_capacity = larger;
}

void inflight_add(struct transfer *transfer)
{
    struct engine *engine = transfer_engine(transfer);
    if (transfer->id)
        return;
    engine->inflight_count++;
    if (2 * engine->inflight_count > engine->inflight_capacity)
        grow(engine);
    /* An id whose slot is taken is skipped, and so is 0, which means none. */
    do
        engine->latest_transfer_id++;
    while (!engine->latest_transfer_id || *slot_of(engine, engine->latest_transfer_id));
    transfer->id = engine->latest_transfer_id;
    *slot_of(engine, transfer->id) = transfer;
}

void inflight_remove(struct transfer *transfer)
{
    struct engine *engine = transfer_engine(transfer);
    assert(*slot_of(engine, transfer->id) == transfer);
    *slot_of(engine, transfer->id) = NULL;
    transfer->id = 0;
    engine->inflight_count--;
}

struct transfer *inflight_find(uint32_t id, const struct process *process)
{
    if (!process->engine->inflight_count)
        return NULL;
    struct transfer *transfer = *slot_of(process->engine, id);
    bool is_named = transfer && transfer->id == id && transfer->envelope.peer == process;
    return is_named ? transfer : NULL;
}
