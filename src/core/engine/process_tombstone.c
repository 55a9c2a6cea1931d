#include "core/engine/process_tombstone.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Of `count` processes, whose ranks and orders count up from those of the first. */
struct tombstone {
    struct process_id first;
    uint64_t first_order;
    uint32_t count;
    enum termination_cause cause;
};

static struct process_id last_of(const struct tombstone *entry)
{
    return (struct process_id){.world = entry->first.world, .rank = entry->first.rank + entry->count - 1};
}

/* The index of the first entry that does not lie wholly before the id. */
static size_t lower_bound(const struct tombstones *table, struct process_id id)
{
    size_t low = 0;
    size_t high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process_id_precedes(last_of(&table->entries[middle]), id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct tombstones *table, size_t index, struct process_id id)
{
    return index < table->count && !process_id_precedes(id, table->entries[index].first);
}

/* An entry that may be removed stays apart. */
static bool continues(const struct tombstone *entry, struct process_id id, struct process_end end)
{
    return entry->first.world == id.world && entry->first.rank + entry->count == id.rank &&
           entry->first_order + entry->count == end.order && entry->cause == end.cause &&
           end.cause != TERMINATION_FINALIZED;
}

void tombstone_add(struct tombstones *table, struct process_id id, struct process_end end)
{
    size_t index = lower_bound(table, id);
    if (index > 0 && continues(&table->entries[index - 1], id, end)) {
        table->entries[index - 1].count++;
        return;
    }
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 1;
        table->entries = memory_resize(table->entries, table->capacity, sizeof *table->entries);
    }
    memmove(&table->entries[index + 1], &table->entries[index],
            (table->count - index) * sizeof *table->entries);
    table->count++;
    table->entries[index] =
        (struct tombstone){.first = id, .first_order = end.order, .count = 1, .cause = end.cause};
}

void tombstone_remove(struct tombstones *table, struct process_id id)
{
    size_t index = lower_bound(table, id);
    if (!is_at(table, index, id))
        return;
    table->count--;
    memmove(&table->entries[index], &table->entries[index + 1],
            (table->count - index) * sizeof *table->entries);
}

struct process_end tombstone_find(const struct tombstones *table, struct process_id id)
{
    size_t index = lower_bound(table, id);
    if (!is_at(table, index, id))
        return (struct process_end){.cause = TERMINATION_NONE};
    const struct tombstone *entry = &table->entries[index];
    return (struct process_end){.cause = entry->cause,
                                .order = entry->first_order + (id.rank - entry->first.rank)};
}

uint64_t tombstone_distance(const struct tombstones *table, struct process_id id, bool upwards)
{
    size_t index = lower_bound(table, id);
    if (is_at(table, index, id))
        return 0;
    if (upwards && index < table->count && table->entries[index].first.world == id.world)
        return table->entries[index].first.rank - id.rank;
    if (!upwards && index > 0 && table->entries[index - 1].first.world == id.world)
        return id.rank - last_of(&table->entries[index - 1]).rank;
    return UINT64_MAX;
}

void tombstones_clear(struct tombstones *table)
{
    free(table->entries);
    *table = (struct tombstones){0};
}
