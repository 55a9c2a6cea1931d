/* The names of the levels of thread support, as info objects have them. Any thread may call these. */
#pragma once

#include <stdbool.h>

/* NULL if it is no level. */
const char *thread_level_name(int level);
bool thread_level_is_name(const char *name);
