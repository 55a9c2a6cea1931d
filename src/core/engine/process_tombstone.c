#include "core/engine/process_tombstone.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

struct tombstone {
    struct process_id id;
    uint64_t termination_order;
    enum termination_cause termination;
};

/* The index of the first that does not precede the id. */
static size_t lower_bound(const struct tombstones *table, struct process_id id)
{
    size_t low = 0;
    size_t high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process_id_precedes(table->entries[middle].id, id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct tombstones *table, size_t index, struct process_id id)
{
    return index < table->count && process_id_equal(table->entries[index].id, id);
}

void tombstone_add(struct tombstones *table, const struct process *process)
{
    size_t index = lower_bound(table, process->contact.id);
    if (is_at(table, index, process->contact.id))
        return;
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 1;
        table->entries = memory_resize(table->entries, table->capacity, sizeof *table->entries);
    }
    memmove(&table->entries[index + 1], &table->entries[index],
            (table->count - index) * sizeof *table->entries);
    table->count++;
    table->entries[index] = (struct tombstone){.id = process->contact.id,
                                               .termination_order = process->termination_order,
                                               .termination = process->termination};
}

void tombstone_restore(struct tombstones *table, struct process *process)
{
    size_t index = lower_bound(table, process->contact.id);
    if (!is_at(table, index, process->contact.id))
        return;
    process->termination = table->entries[index].termination;
    process->termination_order = table->entries[index].termination_order;
}

void tombstones_clear(struct tombstones *table)
{
    free(table->entries);
    *table = (struct tombstones){0};
}
