/* Terminates a process that lacks something without which it can neither go on nor return an error, such as a
 * descriptor for a connection that a peer has opened. To its peers this is a failure like any other, so their
 * calls return. Any thread may call this. It allocates nothing. */
#pragma once

#include "base/compiler.h"

/* The text continues a sentence that starts with the process: fatal_exit("cannot open a socket: %s", ...) */
COLD PRINTF_LIKE(1) _Noreturn void fatal_exit(const char *format, ...);

/* A better place for the text than standard error, such as mpiexec's verdict. Only
 * core/init/register_subsystems.c sets it. */
extern void (*fatal_report_hook)(const char *text);
