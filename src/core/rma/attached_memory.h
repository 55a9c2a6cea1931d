/* The memory that is attached to a dynamic window. Start it zeroed. Each call takes logarithmic time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct attached_memory {
    void *tree; /* of tsearch: regions that do not overlap */
    /* The standard forbids a region that overlaps another, but it works here, in linear time. */
    struct attached_region *overlapping;
};

void attached_memory_add(struct attached_memory *memory, uintptr_t base, uintptr_t end);
/* Removes the latest with this base, and gives its end. False if there is none. */
bool attached_memory_remove(struct attached_memory *memory, uintptr_t base, uintptr_t *end);
void attached_memory_clear(struct attached_memory *memory);
/* Whether every byte of [first, end) lies in some region. */
bool attached_memory_covers(const struct attached_memory *memory, uintptr_t first, uintptr_t end);
