/* The thread that polls while the application stays away from MPI, as passive-target access needs. It works
 * only while someone holds it. Call with the global lock held. */
#pragma once

#include "core/progress/progress.h"

/* Returns an explained error. The thread is started ahead of the first hold, since most holders could not
 * report its lack: the application would merely wait for as long as its peer computes. */
int progress_thread_start(struct progress *progress);
/* Returns when the thread has let go of `progress`. Harmless if there is none. */
void progress_thread_stop(struct progress *progress);

void progress_thread_hold(struct progress *progress);
void progress_thread_release(struct progress *progress);

/* True on such a thread, which must not run the application's callbacks. */
bool progress_thread_is_current(void);
