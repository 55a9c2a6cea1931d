#include "core/runtime/object.h"

#include "base/memory.h"

#include <assert.h>

struct object *object_predefined[OBJECT_PREDEFINED_SLOTS];

/* Integers are handed out only on demand, so that C programs never pay for them. */
static struct slot {
    struct object *object;
    int next_free; /* index + 1 */
} * slots;
static int slot_count, slot_capacity, first_free;

void object_predefine(struct object *object, enum object_kind kind, const void *handle)
{
    uintptr_t value = (uintptr_t)handle;
    assert(value > 0 && value < OBJECT_PREDEFINED_SLOTS);
    object_create(object, kind);
    object->integer = (int)value;
    object_predefined[value] = object;
}

static int take_slot(void)
{
    if (first_free) {
        int index = first_free - 1;
        first_free = slots[index].next_free;
        return index;
    }
    if (slot_count == slot_capacity) {
        slot_capacity = slot_capacity ? 2 * slot_capacity : 64;
        slots = memory_resize(slots, slot_capacity, sizeof *slots);
    }
    return slot_count++;
}

int object_to_integer(const void *handle)
{
    if ((uintptr_t)handle < OBJECT_PREDEFINED_LIMIT)
        return (int)(uintptr_t)handle;
    struct object *object = (struct object *)handle;
    if (!object->integer) {
        int index = take_slot();
        slots[index].object = object;
        object->integer = OBJECT_PREDEFINED_LIMIT + index;
    }
    return object->integer;
}

void *object_from_integer(int integer)
{
    if (integer < 0 || integer - OBJECT_PREDEFINED_LIMIT >= slot_count)
        return NULL;
    if (integer < OBJECT_PREDEFINED_LIMIT)
        return (void *)(uintptr_t)integer;
    return slots[integer - OBJECT_PREDEFINED_LIMIT].object;
}

void object_forget_integer(struct object *object)
{
    if (object_is_predefined(object)) {
        object_predefined[object->integer] = NULL;
    } else {
        int index = object->integer - OBJECT_PREDEFINED_LIMIT;
        slots[index] = (struct slot){.next_free = first_free};
        first_free = index + 1;
    }
    object->integer = 0;
}
