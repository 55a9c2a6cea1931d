#include "core/rma/attachments.h"

#include "base/memory.h"

#include <search.h>
#include <stdlib.h>
#include <utlist.h>

struct attachment {
    uintptr_t base, end;
    struct attachment *next;
};

/* Regions that overlap or have one base are equal. So an empty region serves as the key for one address. */
static int compare(const void *a, const void *b)
{
    const struct attachment *left = a, *right = b;
    if (left->base < right->base && left->end <= right->base)
        return -1;
    return right->base < left->base && right->end <= left->base;
}

static struct attachment *find_in_tree(const struct attachments *attachments, uintptr_t address)
{
    struct attachment key = {address, address, NULL};
    struct attachment **node = (struct attachment **)tfind(&key, &attachments->tree, compare);
    return node ? *node : NULL;
}

void attachments_add(struct attachments *attachments, uintptr_t base, uintptr_t end)
{
    struct attachment *attachment = memory_copy(&(struct attachment){base, end, NULL}, sizeof *attachment);
    struct attachment **node = (struct attachment **)tsearch(attachment, &attachments->tree, compare);
    if (!node || *node != attachment)
        LL_PREPEND(attachments->overlapping, attachment);
}

bool attachments_remove(struct attachments *attachments, uintptr_t base)
{
    struct attachment *attachment;
    LL_SEARCH_SCALAR(attachments->overlapping, attachment, base, base);
    if (attachment) {
        LL_DELETE(attachments->overlapping, attachment);
    } else {
        attachment = find_in_tree(attachments, base);
        if (!attachment || attachment->base != base)
            return false;
        tdelete(attachment, &attachments->tree, compare);
    }
    free(attachment);
    return true;
}

void attachments_clear(struct attachments *attachments)
{
    struct attachment *attachment, *next;
    tdestroy(attachments->tree, free);
    LL_FOREACH_SAFE (attachments->overlapping, attachment, next)
        free(attachment);
    *attachments = (struct attachments){0};
}

static bool contains(const struct attachment *attachment, uintptr_t address)
{
    return attachment && attachment->base <= address && address < attachment->end;
}

static const struct attachment *find_containing(const struct attachments *attachments, uintptr_t address)
{
    const struct attachment *attachment = find_in_tree(attachments, address);
    if (contains(attachment, address))
        return attachment;
    LL_FOREACH (attachments->overlapping, attachment)
        if (contains(attachment, address))
            return attachment;
    return NULL;
}

bool attachments_cover(const struct attachments *attachments, uintptr_t first, uintptr_t end)
{
    while (first < end) {
        const struct attachment *attachment = find_containing(attachments, first);
        if (!attachment)
            return false;
        first = attachment->end;
    }
    return true;
}
