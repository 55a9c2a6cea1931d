/* Lengths of time, as users write them. It keeps no state, so any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads "500ms", "2s", "1.5m", "1h" or bare seconds. */
bool duration_parse(const char *text, int64_t *nanoseconds);
