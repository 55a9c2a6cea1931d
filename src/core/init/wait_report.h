/* Tells mpiexec which call this process is in, and whom it waits for. For the service thread. */
#pragma once

void wait_report_send(void);
