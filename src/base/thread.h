/* The library's own threads, which leave all signals to the application's. Any thread may call these. */
#pragma once

#include "base/resource_limit.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* Of the thread that runs a rank's control plane. Other processes find it by that. */
#define SERVICE_THREAD_NAME "exeunt-service"

/* Each starts a detached thread, and returns 0 or an errno value. This one is for the library's own code, and
 * its stack does not depend on ulimit -s. */
int thread_start(const char *name, void *(*run)(void *), void *argument);
/* For a thread that runs the application's handlers. Its stack is as large as ulimit -s says, if that is more
 * and can be had. */
int thread_start_for_application(const char *name, void *(*run)(void *), void *argument);

/* Gives the threads that other libraries start from now on the same stack as thread_start does. Only for the
 * product's own programs: in a rank it would change the application's threads too. */
void thread_set_default_stack(void);

/* For a thread that runs briefly and must answer soon. Linux has a thread that wakes wait for all others
 * whose time slices are due to end before its own, which takes seconds where hundreds share a processor. From
 * 6.12 a thread may ask for short slices, and so for an early turn. Its share stays the same. Threads and
 * processes inherit the choice. It is safe in the child of a vfork. */
void thread_set_short_slices(bool are_short);

/* The kernel's id of the calling thread. It is safe in a signal handler. */
pid_t thread_id(void);

/* The text for their error, with the limit that was reached. */
struct limit_text thread_explain(int error);
