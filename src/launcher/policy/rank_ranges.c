#include "launcher/policy/rank_ranges.h"

#include "base/memory.h"

#include <stdio.h>

enum { MAX_RANGES = 12, MAX_RANGE_BYTES = 40 };
/* "0,2,...,8" is the first that is no longer than its list. */
enum { MIN_STRIDED_LENGTH = 5 };

/* How many of the first ranks are equally far apart. */
static size_t measure_progression(const uint32_t *ranks, size_t count)
{
    size_t length = 1;
    while (length < count && ranks[length] - ranks[length - 1] == ranks[1] - ranks[0])
        length++;
    return length;
}

char *rank_ranges_format(const uint32_t *ranks, size_t count)
{
    char *text = memory_zeroed(MAX_RANGES + 1, MAX_RANGE_BYTES);
    char *end = text;
    for (int range = 0; count && range < MAX_RANGES; range++) {
        const char *separator = range ? "," : "";
        size_t length = measure_progression(ranks, count);
        if (length > 1 && ranks[1] == ranks[0] + 1) {
            end += snprintf(end, MAX_RANGE_BYTES, "%s%u-%u", separator, ranks[0], ranks[length - 1]);
        } else if (length >= MIN_STRIDED_LENGTH) {
            end += snprintf(end, MAX_RANGE_BYTES, "%s%u,%u,...,%u", separator, ranks[0], ranks[1],
                            ranks[length - 1]);
        } else {
            length = 1;
            end += snprintf(end, MAX_RANGE_BYTES, "%s%u", separator, ranks[0]);
        }
        ranks += length;
        count -= length;
    }
    if (count)
        snprintf(end, MAX_RANGE_BYTES, " and %zu more", count);
    return text;
}
