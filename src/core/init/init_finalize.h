/* MPI_Init, MPI_Finalize and the queries about them: the world model. Errors are explained. Call with the
 * global lock held, but for the four queries. */
#pragma once

/* `provided` may be NULL. */
int library_initialize(int *argc, char ***argv, int required, int *provided);
int library_finalize(void);

int library_is_initialized(int *flag);
int library_is_finalized(int *flag);
int library_get_thread_level(int *level);
int library_is_main_thread(int *flag);
