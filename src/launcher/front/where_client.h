/* `mpiexec --where PID`: asks a running mpiexec where its ranks are, and prints the answer. */
#pragma once

#include <sys/types.h>

/* Exits with one line if there is no answer. */
void where_client_run(pid_t mpiexec);
