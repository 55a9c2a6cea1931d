#include "base/deterministic/notice.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/turn.h"
#include "base/termination.h"

#include <stdarg.h>
#include <stdio.h>

/* The front end looks for a refusal far more often. */
#define FRONT_END_TIMEOUT (10 * SECOND)

void notice_post(const char *format, ...)
{
    if (shared_state->notice_count == NOTICE_LIMIT)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(shared_state->notices[shared_state->notice_count++], NOTICE_BYTES, format, arguments);
    va_end(arguments);
    turn_wake_event_loop(&shared_state->processes[0]);
}

void notice_refuse(const char *format, ...)
{
    uint32_t none = REFUSAL_NONE;
    if (atomic_compare_exchange_strong(&shared_state->refusal_state, &none, REFUSAL_BEING_WRITTEN)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(shared_state->refusal, NOTICE_BYTES, format, arguments);
        va_end(arguments);
        shared_state->refusal_state = REFUSAL_WRITTEN;
    }
    if (own_process == &shared_state->processes[0])
        turn_hooks.while_waiting();
    libc_real_sleep(FRONT_END_TIMEOUT);
    _exit(STATUS_USAGE);
}

struct scheduled_name notice_name_of(const struct scheduled_process *process)
{
    struct scheduled_name name = {"mpiexec"};
    unsigned rank = (unsigned)process->id.rank;
    if (process->is_rank && process->world_serial)
        snprintf(name.text, sizeof name.text, "rank %u of world %u", rank, process->world_serial);
    else if (process->is_rank)
        snprintf(name.text, sizeof name.text, "rank %u", rank);
    return name;
}
