/* What a process still does when it is terminated with no exit handlers. Any thread may call these. */
#pragma once

#include <mpix_quit.h>

void termination_handler_set(MPIX_Termination_function *handler, void *state);
/* Runs the termination handler on a thread of its own, and waits for it no longer than the grace. */
void termination_handler_run(int cause, int origin, int status);
/* Flushes standard output and error, unless that could block. */
void termination_flush_output(void);

/* Call before main. */
void termination_buffer_output_by_line(void);
