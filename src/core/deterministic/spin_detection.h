/* A rank may wait for a store to a window's memory in a loop that calls nothing, and would then keep the turn
 * for ever. A timer's signal samples the thread's registers and stack. If the same few states keep coming
 * back, the loop computes nothing, so it makes no difference where in it the thread gives way.
 *
 * Only the thread that has initialized MPI calls these. */
#pragma once

/* It may be repeated. It does nothing if the application handles SIGURG. `give_way` runs in the handler. */
void spin_detection_start(void (*give_way)(void));
/* Around the time in which the application's own code runs. */
void spin_detection_resume(void);
void spin_detection_suspend(void);
/* Before a wait, since a timer that is set keeps a deadlock from being reported. Any thread may call it. */
void spin_detection_stop_timer(void);
