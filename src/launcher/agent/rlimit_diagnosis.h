/* Names the resource limit that a rank has died of. The values are those that it was started with. */
#pragma once

#include <stdint.h>

/* The CPU time, in nanoseconds, of the children that have been reaped since the last call. */
int64_t rlimit_diagnosis_take_cpu_time(void);
/* Returns words for the verdict, "" if no limit explains the signal. The caller frees them. */
char *rlimit_diagnosis_explain(int signal, int64_t cpu_time);
