/* How --check reports a mistake. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Ends the job as MPI_ERRORS_ARE_FATAL does, whatever the error handler is. A mismatch is often found when
 * the call that made it has returned, so there is no call to return an error from. */
COLD PRINTF_LIKE(1) _Noreturn void finding_report(const char *format, ...);

/* For messages. `comm` may be NULL. */
const char *finding_comm_name(const struct comm *comm);
/* The same for the communicator whose point-to-point messages have this context. */
const char *finding_context_name(const struct context *context);

/* Whether a process has failed or quit. The others then rightly leave operations unfinished. */
bool finding_is_excused_by_loss(void);
