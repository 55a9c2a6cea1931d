#include "core/progress/wait_description.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 8 };

void wait_description_add(struct wait_description *description, struct wait_node node)
{
    if (description->count == description->capacity) {
        description->capacity = description->capacity ? 2 * description->capacity : FIRST_CAPACITY;
        description->nodes = memory_resize(description->nodes, description->capacity, sizeof node);
    }
    node.depth = description->depth;
    description->nodes[description->count++] = node;
}

void wait_description_begin(struct wait_description *description, enum wait_kind kind)
{
    assert(kind == WAIT_ALL_OF || kind == WAIT_ANY_OF);
    wait_description_add(description, (struct wait_node){.kind = kind});
    description->depth++;
}

void wait_description_end(struct wait_description *description)
{
    assert(description->depth > 0);
    description->depth--;
}

void wait_description_clear(struct wait_description *description)
{
    free(description->nodes);
    *description = (struct wait_description){0};
}
