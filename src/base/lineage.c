#include "base/lineage.h"

#include <stdlib.h>

struct lineage lineage_parse(const char *text, uint32_t rank)
{
    struct lineage lineage = {.rank = rank};
    if (!text)
        return lineage;
    char *rest;
    lineage.spawn = (uint32_t)strtoul(text, &rest, 10);
    if (*rest) {
        lineage.rank = (uint32_t)strtoul(rest, &rest, 10);
        lineage.generation = (uint32_t)strtoul(rest, &rest, 10);
    }
    return lineage;
}
