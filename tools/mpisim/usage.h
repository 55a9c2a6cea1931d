/* How mpisim refuses what the user has given it. */
#pragma once

#include "base/compiler.h"

/* Prints one line, and exits with status 2. */
_Noreturn PRINTF_LIKE(1) void usage_error(const char *format, ...);
