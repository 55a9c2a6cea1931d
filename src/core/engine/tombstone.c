#include "core/engine/tombstone.h"

#include "base/memory.h"

#include <string.h>

struct tombstone {
    struct process_id id;
    uint64_t ended_order;
    enum process_state state;
};

/* Sorted by id. A hash table would take three times the memory. */
static struct tombstone *tombstones;
static size_t count, capacity;

/* The place of the first that does not precede the id. */
static size_t place_of(struct process_id id)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process_id_precedes(tombstones[middle].id, id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(size_t place, struct process_id id)
{
    return place < count && process_id_equal(tombstones[place].id, id);
}

void tombstone_add(const struct process *process)
{
    size_t place = place_of(process->contact.id);
    if (is_at(place, process->contact.id))
        return;
    if (count == capacity) {
        capacity = 2 * capacity + 1;
        tombstones = memory_resize(tombstones, capacity, sizeof *tombstones);
    }
    memmove(&tombstones[place + 1], &tombstones[place], (count++ - place) * sizeof *tombstones);
    tombstones[place] = (struct tombstone){process->contact.id, process->ended_order, process->state};
}

void tombstone_restore(struct process *process)
{
    size_t place = place_of(process->contact.id);
    if (!is_at(place, process->contact.id))
        return;
    process->state = tombstones[place].state;
    process->ended_order = tombstones[place].ended_order;
}
