/* The application's threads share one place in the schedule. The thread that initializes MPI holds it all the
 * time, and any other borrows it for the length of an MPI call. That is in order only while the first one
 * waits for it outside MPI, as in a join or an OpenMP barrier. Any thread of the application may call these.
 */
#pragma once

#include <stdbool.h>

/* Makes the caller the one that holds the place. */
void application_thread_adopt(void);
/* False in the application's other threads, outside their MPI calls. */
bool application_thread_takes_turns(void);

/* Around an MPI call or a sleep. They nest. If another thread is within one, the run is refused. */
void application_thread_enter(void);
void application_thread_leave(void);
bool application_thread_has_entered(void);

/* From now on the thread gives way when it spins on memory (spin_detection.h). */
void application_thread_watch_for_spins(void);
