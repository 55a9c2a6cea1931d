/* The limits, signal actions and descriptors of mpiexec's own processes, and of those that they start. Only
 * the main thread may call these. */
#pragma once

#include <sys/types.h>

/* Opens any of the three standard descriptors that is closed, raises the limits on descriptors and stack, and
 * turns SIGXFSZ into an error of the write. */
void process_setup_self(void);
/* In a child that is about to exec: undoes the limits, the signal mask and the ignored signals, and has it
 * die with its parent. Safe after a fork in a process that has threads. */
void process_setup_child(pid_t parent);
/* Returns 0 if so many more descriptors can be opened, or else an errno value. */
int process_check_descriptors(int count);

/* The absolute path of this program. */
const char *process_own_path(void);
