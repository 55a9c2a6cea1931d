/* Turns the descriptions of this process's waits into a report for the detection of deadlocks. Call with the
 * global lock held, while some thread waits. */
#pragma once

#include "base/blocked_report.h"

/* The caller frees it. */
struct blocked_report *blocked_report_build(void);
