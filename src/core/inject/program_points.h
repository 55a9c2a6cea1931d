/* The points that a program names with MPIX_Fault_point: it counts the passes of each, and logs them. Any
 * thread may call, without the global lock. The counts are kept until the process exits. */
#pragma once

#include <stdint.h>

/* Until this call a pass does nothing. From then on `on_pass` gets each, with its number from 1. */
void program_points_watch(void (*on_pass)(const char *name, uint64_t count));
/* MPIX_Fault_point. Returns an explained error. */
int program_point_pass(const char *name);
/* Logs the total of each point, for --trace-calls. */
void program_points_report_counts(void);
