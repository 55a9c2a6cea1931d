/* A rank's part in fault injection and the event log: it decides when a fault fires here. With neither asked
 * for, no hook is set. */
#pragma once

#include "base/fault.h"

/* Call once, when the control plane is about to start. Returns an explained error. */
int injection_prepare(void);
/* Call once it has. The call that is under way, MPI_Init, counts as the first. */
void injection_start(void);
/* For the service thread. */
void injection_on_news(const struct fault_news *news);
/* Whether a fault may yet fire while every rank is blocked, or is disturbing the network. */
bool injection_is_pending(void);
/* Sends the counts of --trace-calls. */
void injection_report_counts(void);
