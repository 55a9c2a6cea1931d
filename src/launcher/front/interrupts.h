/* What cuts a job short from outside, and job control: signals to mpiexec, and its time limit. */
#pragma once

/* `give_up` ends mpiexec without waiting for anything more. */
void interrupts_start(void (*give_up)(void));
/* Nobody reads the job's output any more. */
void interrupts_hear_closed_output(void);
