#include "core/pmi/launch_info.h"

#include <stdlib.h>

static struct launch_info record;

const struct launch_info *const launch_info = &record;

struct launch_info *launch_info_for_writing(void)
{
    return &record;
}

bool launch_info_find_lineage(struct lineage *lineage)
{
    const char *text = record.parent_port ? getenv(LINEAGE_VARIABLE) : NULL;
    *lineage = lineage_parse(text, (uint32_t)record.self.rank);
    return !record.is_run_by_a_rank && (text || !record.parent_port);
}

void launch_info_take_secret(struct launch_info *info, const struct world_secret *secret)
{
    info->job = secret->world | 1; /* world 0 means the launcher */
    info->self.world = info->job;
    info->key = secret->key;
}
