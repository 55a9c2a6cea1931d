/* A rank's part in the detection of deadlocks (spec/deadlock.md). When all its threads have waited for a
 * while with nothing happening, it tells the launcher what they wait for. It withdraws that at the next
 * event, and until then confirms it when asked. */
#pragma once

/* Call once, with the global lock held, when the rank has entered the job. */
void blocked_reporter_start(void);
/* For the service thread. */
void blocked_reporter_on_query(int round);
