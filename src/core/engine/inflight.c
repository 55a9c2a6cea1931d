#include "core/engine/inflight.h"

#include "base/memory.h"

enum { FIRST_CAPACITY = 64 };

/* A transfer lies at its number modulo the capacity, and a number whose place is taken is skipped. */
static struct transfer **places;
static size_t capacity, count;
static uint32_t latest_number;

static void grow(void)
{
    size_t larger = capacity ? 2 * capacity : FIRST_CAPACITY;
    struct transfer **moved = memory_zeroed(larger, sizeof(struct transfer *));
    for (size_t i = 0; i < capacity; i++)
        if (places[i])
            moved[places[i]->number & (larger - 1)] = places[i];
    free(places);
    places = moved;
    capacity = larger;
}

void inflight_add(struct transfer *transfer)
{
    if (transfer->number)
        return;
    if (2 * ++count > capacity)
        grow();
    while (!++latest_number || places[latest_number & (capacity - 1)])
        continue;
    transfer->number = latest_number;
    places[latest_number & (capacity - 1)] = transfer;
}

void inflight_remove(struct transfer *transfer)
{
    places[transfer->number & (capacity - 1)] = NULL;
    transfer->number = 0;
    count--;
}

struct transfer *inflight_find(uint32_t number, const struct process *process)
{
    struct transfer *transfer = count ? places[number & (capacity - 1)] : NULL;
    return transfer && transfer->number == number && transfer->envelope.peer == process ? transfer : NULL;
}

struct transfer *inflight_next(size_t *cursor)
{
    while (count && *cursor < capacity)
        if (places[(*cursor)++])
            return places[*cursor - 1];
    return NULL;
}
