/* MPI_COMM_WORLD and MPI_COMM_SELF, which MPI_Init opens and MPI_Finalize closes. Call with the global lock
 * held. */
#pragma once

#include "core/comm/comm.h"
#include "core/engine/library_engine.h"

/* NULL outside the world model. */
extern struct comm *comm_world, *comm_self;

/* Makes both, with the handler errhandler_initial, once library_engine->self is set. The last three arguments
 * are the values of MPI_APPNUM, MPI_UNIVERSE_SIZE and MPIX_FT; a negative one leaves its attribute unset. */
void comm_open_world(int size, int application_number, int universe_size, bool survives_failures);

/* For MPI_Finalize and MPIX_Quit: runs MPI_COMM_SELF's delete callbacks, newest first, without the global
 * lock. Each runs once, even if one of them leads here again. After one that fails the rest still run, and
 * the first error is returned, explained. */
int comm_run_self_callbacks(void);
/* The same for MPI_COMM_WORLD, which MPI_Finalize does next, as other MPI libraries do. */
int comm_run_world_callbacks(void);

/* Abandons both, and every other communicator of the world model that the user has not freed. */
void comm_close_world(void);
/* Abandons the communicators of a session that the user has not freed. */
void comm_abandon_session(const struct session *session);

/* Lets communicators have attributes, and sets those that are constant. */
void comm_register_attributes(void);
