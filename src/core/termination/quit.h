/* MPIX_Quit and its other forms. Any thread may call these, with or without the global lock; one that comes
 * second in terminating the process is parked. spec/quit.md has the rules. */
#pragma once

#include <mpix_quit.h>
#include <stdbool.h>

/* Their errors are explained. */
int quit_comm(MPI_Comm handle, int status);
int quit_all(int status);
/* Async-signal-safe. It returns at once, and a new thread carries out the quit. */
int quit_from_signal(MPI_Comm handle, int status);

/* For the thread whose MPIX_Quit_claim has won. From now on only that thread may quit, and no other process
 * terminates this one. False if the process has a role already. */
bool quit_become_winner(void);
bool quit_is_by_this_thread(void);

/* Call once, on the thread that initializes MPI, so that a quit knows when that thread has called exit. */
void quit_watch_exit(void);
/* For the end of exit. */
void quit_finish_exit(void);
/* For an MPI function that has failed because it needs a terminated process. It may not return. */
void quit_abandon_exit_handler_if_asked(const char *function);
