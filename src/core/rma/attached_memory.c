#include "core/rma/attached_memory.h"

#include "base/memory.h"

#include <search.h>
#include <stdlib.h>
#include <utlist.h>

struct attached_region {
    uintptr_t base, end;
    struct attached_region *next;
};

/* Regions that overlap or have one base are equal. So an empty region serves as the key for one address. */
static int compare(const void *a, const void *b)
{
    const struct attached_region *left = a, *right = b;
    if (left->base < right->base && left->end <= right->base)
        return -1;
    if (right->base < left->base && right->end <= left->base)
        return 1;
    return 0;
}

static struct attached_region *find_in_tree(const struct attached_memory *memory, uintptr_t address)
{
    struct attached_region key = {.base = address, .end = address};
    struct attached_region **node = (struct attached_region **)tfind(&key, &memory->tree, compare);
    return node ? *node : NULL;
}

void attached_memory_add(struct attached_memory *memory, uintptr_t base, uintptr_t end)
{
    struct attached_region *region =
        memory_copy(&(struct attached_region){.base = base, .end = end}, sizeof *region);
    struct attached_region **node = (struct attached_region **)tsearch(region, &memory->tree, compare);
    if (!node || *node != region)
        LL_PREPEND(memory->overlapping, region);
}

bool attached_memory_remove(struct attached_memory *memory, uintptr_t base, uintptr_t *end)
{
    struct attached_region *region;
    LL_SEARCH_SCALAR(memory->overlapping, region, base, base);
    if (region) {
        LL_DELETE(memory->overlapping, region);
    } else {
        region = find_in_tree(memory, base);
        if (!region || region->base != base)
            return false;
        tdelete(region, &memory->tree, compare);
    }
    *end = region->end;
    free(region);
    return true;
}

void attached_memory_clear(struct attached_memory *memory)
{
    struct attached_region *region, *next;
    tdestroy(memory->tree, free);
    LL_FOREACH_SAFE (memory->overlapping, region, next)
        free(region);
    *memory = (struct attached_memory){0};
}

static bool contains(const struct attached_region *region, uintptr_t address)
{
    return region && region->base <= address && address < region->end;
}

static const struct attached_region *find_containing(const struct attached_memory *memory, uintptr_t address)
{
    const struct attached_region *region = find_in_tree(memory, address);
    if (contains(region, address))
        return region;
    LL_FOREACH (memory->overlapping, region)
        if (contains(region, address))
            return region;
    return NULL;
}

bool attached_memory_covers(const struct attached_memory *memory, uintptr_t first, uintptr_t end)
{
    while (first < end) {
        const struct attached_region *region = find_containing(memory, first);
        if (!region)
            return false;
        first = region->end;
    }
    return true;
}
