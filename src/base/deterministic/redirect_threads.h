/* The threads that the library and mpiexec start, the processes that mpiexec forks, and the locks and futexes
 * on which threads wait for each other. See redirect.h. */
#pragma once

#include <stdbool.h>

bool redirect_threads(const void *address);
