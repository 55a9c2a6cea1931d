#include "launcher/agent/debugger_detection.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "launcher/common/libev_helpers.h"

#include <utlist.h>

/* A hold that is long enough to cause an accusation spans several checks. */
enum { CHECKS_PER_TIMEOUT = 4 };

static ev_timer check_timer;

/* An accusation may arrive after the debugger has let go, so the child then gets a whole timeout. */
static void check_for_debugger(struct local_rank *child)
{
    if (child->was_debugged)
        child->fence_refused_until = clock_now() + settings.failure_timeout;
    child->was_debugged = procfs_status_field(child_program_pid(child), "TracerPid:") != 0;
}

static void check_all_children(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    struct local_rank *child;
    DL_FOREACH (agent.children, child)
        check_for_debugger(child);
    timer_arm(&check_timer, check_all_children, to_seconds(settings.failure_timeout / CHECKS_PER_TIMEOUT));
}

void debugger_detection_start(void)
{
    if (settings.failure_timeout != NEVER && !settings.deterministic)
        check_all_children(EV_DEFAULT, &check_timer, 0);
}

bool debugger_explains_silence(struct local_rank *child)
{
    if (settings.deterministic) /* a debugger that holds one rank holds the time too */
        return false;
    check_for_debugger(child);
    return child->was_debugged || clock_now() < child->fence_refused_until;
}
