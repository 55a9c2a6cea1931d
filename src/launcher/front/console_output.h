/* The job's output and mpiexec's own lines: gives each line its prefix, and sends it to mpiexec's standard
 * output or error, or to a file. Only the main thread may call these. */
#pragma once

#include "launcher/front/front_state.h"

/* `closed` is called if standard output or error turns out to have no reader. */
void console_open(void (*closed)(void));
/* The rank may be NULL. Returns credit to the agent when the bytes are written. */
void console_forward(struct agent_handle *agent, const struct rank *rank, int stream, const char *bytes,
                     size_t count);
/* One line on standard error, as mpiexec, after all that was forwarded so far. */
PRINTF_LIKE(1) void console_print(const char *format, ...);
/* Calls back when all is written. */
void console_drain(void (*drained)(void));
/* Whether some output could not be written for another reason, such as a full disk. */
bool console_has_lost_output(void);
