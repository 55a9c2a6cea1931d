/* mpiexec's own standard streams. Output is written by a thread, so that a reader that stalls cannot keep the
 * job from ending. Only the main thread may call these. */
#pragma once

#include "launcher/front/job.h"

/* `closed` is called if standard output or error turns out to have no reader. */
void console_open(void (*closed)(void));
/* The rank may be NULL. Returns credit to the host when the bytes are written. */
void console_forward(struct host *host, const struct rank *rank, int stream, const char *bytes, size_t count);
/* One line on standard error, as mpiexec, after all that was forwarded so far. */
PRINTF_LIKE(1) void console_say(const char *format, ...);
/* Calls back when all is written. */
void console_drain(void (*drained)(void));
/* Whether some output could not be written for another reason, such as a full disk. */
bool console_has_lost_output(void);

/* Sends the next piece of standard input to the host, when there is one. */
void console_feed(struct host *host);
