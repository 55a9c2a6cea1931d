/* Answers `mpiexec --where` about this job. Only the main thread may call this. */
#pragma once

/* If the system denies the socket, the job runs without it. */
void where_server_open(void);
