/* A rank's part in fault injection and the event log. With neither asked for, no hook is set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call once, when the control plane is about to start. Returns an explained error. */
int injection_prepare(void);
/* Call once it has. The call that is under way, MPI_Init, counts as the first. */
void injection_start(void);
/* A fault has fired, anywhere in the job. For the service thread. */
void injection_on_fault_fired(int index);
/* Whether a fault has yet to fire, anywhere in the job, or is disturbing the control plane. */
bool injection_is_pending(void);
/* Sends the counts of --trace-calls. */
void injection_report_counts(void);
