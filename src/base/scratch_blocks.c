#include "base/scratch_blocks.h"

#include "base/memory.h"

#include <stdlib.h>
#include <utlist.h>

struct scratch_block {
    struct scratch_block *next;
    void *room[];
};

void *scratch_blocks_add(struct scratch_block **blocks, size_t bytes)
{
    struct scratch_block *block = memory_zeroed(1, sizeof *block + bytes);
    LL_PREPEND(*blocks, block);
    return block->room;
}

void scratch_blocks_free(struct scratch_block *blocks)
{
    struct scratch_block *block = NULL;
    struct scratch_block *next = NULL;
    LL_FOREACH_SAFE (blocks, block, next)
        free(block);
}
