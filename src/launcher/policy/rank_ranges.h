/* Sets of ranks as short text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* As in "0-3,7,10,12,...,30". A long list ends with "and 25 more". The ranks ascend. The caller frees it. */
char *rank_ranges_format(const uint32_t *ranks, size_t count);
