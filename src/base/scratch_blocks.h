/* Memory that lasts for one call: a list of blocks, which starts as NULL and is freed as a whole. It is
 * bookkeeping (memory.h). Any thread may call, for a list of its own. */
#pragma once

#include <stddef.h>

struct scratch_block;

/* Zeroed, and aligned as a pointer is. */
void *scratch_blocks_add(struct scratch_block **blocks, size_t bytes);
void scratch_blocks_free(struct scratch_block *blocks);
