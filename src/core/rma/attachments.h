/* The memory that is attached to a dynamic window. Start it zeroed. Each call takes logarithmic time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct attachments {
    void *tree; /* of tsearch: regions that do not overlap */
    /* The standard forbids a region that overlaps another, but it works here, in linear time. */
    struct attachment *overlapping;
};

void attachments_add(struct attachments *attachments, uintptr_t base, uintptr_t end);
/* Removes the latest with this base. False if there is none. */
bool attachments_remove(struct attachments *attachments, uintptr_t base);
void attachments_clear(struct attachments *attachments);
/* Whether every byte of [first, end) lies in some region. */
bool attachments_cover(const struct attachments *attachments, uintptr_t first, uintptr_t end);
