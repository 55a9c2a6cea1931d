/* Signals to mpiexec: those that terminate the job, those that are only passed on, and job control. */
#pragma once

void signal_handlers_install(void);
