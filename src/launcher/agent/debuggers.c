#include "launcher/agent/debuggers.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "launcher/common/system.h"

#include <utlist.h>

/* A hold that is long enough to cause an accusation spans several looks. */
enum { LOOKS_PER_TIMEOUT = 4 };

static ev_timer round_timer;

/* An accusation may arrive after the debugger has let go, so the child then gets a whole timeout. */
static void look_at(struct child *child)
{
    if (child->was_debugged)
        child->spared_until = clock_now() + settings.failure_timeout;
    child->was_debugged = procfs_status_field(child_program_pid(child), "TracerPid:") != 0;
}

static void make_round(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    struct child *child;
    DL_FOREACH (agent.children, child)
        look_at(child);
    timer_arm(&round_timer, make_round, to_seconds(settings.failure_timeout / LOOKS_PER_TIMEOUT));
}

void debuggers_start_looking(void)
{
    if (settings.failure_timeout != NEVER)
        make_round(EV_DEFAULT, &round_timer, 0);
}

bool debuggers_excuse(struct child *child)
{
    look_at(child);
    return child->was_debugged || clock_now() < child->spared_until;
}
