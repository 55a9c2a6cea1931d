/* `scancel --signal` and `sbatch --signal` reach the steps of a job, and not its batch script. A job that has
 * no remote agent has no step, so this starts one that only reports its signals. Only the main thread may
 * call these. */
#pragma once

/* Does nothing outside a batch script. Call before any thread is started. */
void signal_step_start(void);
/* Call when the event loop and the policy have started. */
void signal_step_watch(void);
/* Ends the step, and waits a moment for that. */
void signal_step_stop(void);
