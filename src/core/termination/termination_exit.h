/* The last steps of every kind of termination. Any thread may call these, also before MPI_Init and in the
 * child of a fork. */
#pragma once

#include "base/compiler.h"

/* Gives the user one line on why this process terminates. */
PRINTF_LIKE(1) void termination_explain(const char *format, ...);
/* Flushes the output, cleans up what the process has registered, and exits with no exit handlers. */
_Noreturn void termination_exit_now(int status);
