/* What a deterministic run has to tell the user. mpiexec's front end prints it. */
#pragma once

#include "base/compiler.h"
#include "base/deterministic/shared_state.h"

enum refusal_state { REFUSAL_NONE, REFUSAL_BEING_WRITTEN, REFUSAL_WRITTEN };

/* A line for standard error and the event log. Call with the turn. Those beyond NOTICE_LIMIT are dropped. */
PRINTF_LIKE(1) void notice_post(const char *format, ...);
/* Ends the job with status 2. The text follows "--deterministic cannot ". Any thread may call it. */
COLD PRINTF_LIKE(1) _Noreturn void notice_refuse(const char *format, ...);

/* Such as "rank 2", or "rank 0 of world 1". */
struct scheduled_name {
    char text[48];
};
struct scheduled_name notice_name_of(const struct scheduled_process *process);
