/* Messages that come before any rank runs, and exits for an error that does, and so needs no verdict. */
#pragma once

#include "base/compiler.h"
#include "base/resource_limit.h"

/* Prints one line as mpiexec. */
PRINTF_LIKE(1) void startup_print(const char *format, ...);
/* The same, and exits. */
PRINTF_LIKE(2) _Noreturn void startup_error(int status, const char *format, ...);
/* The same with status 1, for a system call that has failed: adds the text for errno, and the limit reached.
 */
PRINTF_LIKE(2) _Noreturn void startup_error_errno(enum limit_request request, const char *format, ...);
