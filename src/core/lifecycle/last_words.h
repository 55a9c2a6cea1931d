/* What a process still does when it is ended with no exit handlers. Any thread may call these. */
#pragma once

#include <mpix_quit.h>

void last_words_set_handler(MPIX_Termination_function *handler, void *state);
/* Runs the termination handler on a thread of its own, and waits for it no longer than the grace. */
void last_words_speak(int cause, int origin, int status);
/* Flushes standard output and error, unless that could block. */
void last_words_flush(void);
