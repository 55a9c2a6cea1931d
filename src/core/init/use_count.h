/* MPI is active while it has a user: the world model, from MPI_Init to MPI_Finalize, or an open session. Call
 * with the global lock held. */
#pragma once

/* The first call starts the library. Returns an explained error. */
int use_count_increment(void);
void use_count_decrement(void);
int use_count_get(void);
