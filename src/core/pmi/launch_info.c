#include "core/pmi/launch_info.h"

static struct launch_info record;

const struct launch_info *const launch_info = &record;

struct launch_info *launch_info_for_writing(void)
{
    return &record;
}
