/* A rank's part in a deterministic run. Its turn belongs to whichever of its processes runs: first the
 * wrapper or program that the agent has started, and from the loading of the library on, the process that has
 * loaded it. The application's threads count as one. Only the thread that loads or initializes MPI calls
 * these. */
#pragma once

#include <stdbool.h>

/* When the library is loaded. It does nothing unless mpiexec has started this rank with --deterministic. */
void scheduled_rank_attach(void);
/* Whether this process is a rank of a deterministic run. */
bool scheduled_rank_is_attached(void);
/* Once the engine is open, and before the addresses are exchanged. */
void scheduled_rank_adapt_engine(void);

/* Steps of the start-up, which return an explained error. Before the process talks to its launcher: */
int scheduled_rank_begin_init(void);
/* Once it has. It refuses a process that is a rank and takes no turns: */
int scheduled_rank_check(void);
/* After fault injection has set its hooks: */
int scheduled_rank_watch_calls(void);
