#include "core/runtime/object.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

struct object *object_predefined[OBJECT_PREDEFINED_SLOTS];

struct integer_slot {
    struct object *object;
    int next_free; /* index + 1 */
};

/* Integers are handed out only on demand, so that C programs never pay for them. Threads read the table
 * without the global lock, so one that was outgrown is kept. All of those together are smaller than the
 * newest. */
struct integer_table {
    struct integer_table *outgrown;
    int capacity;
    struct integer_slot slots[];
};
static _Atomic(struct integer_table *) table;
static int slot_count, first_free;

void object_predefine(struct object *object, enum object_kind kind, const void *handle)
{
    uintptr_t value = (uintptr_t)handle;
    assert(value > 0 && value < OBJECT_PREDEFINED_SLOTS);
    object_create(object, kind);
    object->integer = (int)value;
    object_predefined[value] = object;
}

static void grow_table(void)
{
    int capacity = slot_count ? 2 * slot_count : 64;
    struct integer_table *larger = memory_zeroed(1, sizeof *larger + capacity * sizeof(struct integer_slot));
    larger->outgrown = table;
    larger->capacity = capacity;
    if (slot_count)
        memcpy(larger->slots, table->slots, slot_count * sizeof(struct integer_slot));
    table = larger;
}

static int take_slot(void)
{
    if (first_free) {
        int index = first_free - 1;
        first_free = table->slots[index].next_free;
        return index;
    }
    if (!table || slot_count == table->capacity)
        grow_table();
    return slot_count++;
}

int object_to_integer(const void *handle)
{
    if ((uintptr_t)handle < OBJECT_PREDEFINED_LIMIT)
        return (int)(uintptr_t)handle;
    struct object *object = (struct object *)handle;
    if (!object->integer) {
        int index = take_slot();
        table->slots[index].object = object;
        object->integer = OBJECT_PREDEFINED_LIMIT + index;
    }
    return object->integer;
}

void *object_from_integer(int integer)
{
    if (integer < OBJECT_PREDEFINED_LIMIT)
        return integer < 0 ? NULL : (void *)(uintptr_t)integer;
    const struct integer_table *current = table;
    int index = integer - OBJECT_PREDEFINED_LIMIT;
    return current && index < current->capacity ? current->slots[index].object : NULL;
}

void object_forget_integer(struct object *object)
{
    if (object_is_predefined(object)) {
        object_predefined[object->integer] = NULL;
    } else {
        int index = object->integer - OBJECT_PREDEFINED_LIMIT;
        table->slots[index] = (struct integer_slot){.next_free = first_free};
        first_free = index + 1;
    }
    object->integer = 0;
}
