#include "core/engine/tombstone.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

struct tombstone {
    struct process_id id;
    uint64_t ended_order;
    enum termination_cause termination;
};

/* The place of the first that does not precede the id. */
static size_t place_of(const struct tombstones *table, struct process_id id)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process_id_precedes(table->entries[middle].id, id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct tombstones *table, size_t place, struct process_id id)
{
    return place < table->count && process_id_equal(table->entries[place].id, id);
}

void tombstone_add(struct tombstones *table, const struct process *process)
{
    size_t place = place_of(table, process->contact.id);
    if (is_at(table, place, process->contact.id))
        return;
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 1;
        table->entries = memory_resize(table->entries, table->capacity, sizeof *table->entries);
    }
    memmove(&table->entries[place + 1], &table->entries[place],
            (table->count++ - place) * sizeof *table->entries);
    table->entries[place] =
        (struct tombstone){process->contact.id, process->ended_order, process->termination};
}

void tombstone_restore(struct tombstones *table, struct process *process)
{
    size_t place = place_of(table, process->contact.id);
    if (!is_at(table, place, process->contact.id))
        return;
    process->termination = table->entries[place].termination;
    process->ended_order = table->entries[place].ended_order;
}

void tombstones_clear(struct tombstones *table)
{
    free(table->entries);
    *table = (struct tombstones){0};
}
