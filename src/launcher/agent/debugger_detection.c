#include "launcher/agent/debugger_detection.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "launcher/common/libev_helpers.h"

#include <sys/param.h>
#include <utlist.h>

/* A hold that is long enough to cause an accusation spans several checks. */
enum { CHECKS_PER_TIMEOUT = 4 };
/* Hundreds at once would take milliseconds. An agent that shares a processor with as many busy ranks gets
 * that much only in seconds, and would answer no ping meanwhile. */
enum { CHILDREN_AT_ONCE = 8 };

static ev_timer check_timer;

/* An accusation may arrive after the debugger has let go, so the child then gets a whole timeout. */
static void check_for_debugger(struct local_rank *child)
{
    if (child->was_debugged)
        child->fence_refused_until = clock_now() + settings.failure_timeout;
    child->was_debugged = procfs_status_field(child_program_pid(child), "TracerPid:") != 0;
}

static void check_some_children(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    static int turn;
    int count = 0;
    struct local_rank *child;
    DL_FOREACH (agent.children, child)
        if (count++ / CHILDREN_AT_ONCE == turn)
            check_for_debugger(child);
    int turns = MAX(howmany(count, CHILDREN_AT_ONCE), 1);
    turn = (turn + 1) % turns;
    timer_arm(&check_timer, check_some_children,
              to_seconds(settings.failure_timeout / CHECKS_PER_TIMEOUT / turns));
}

void debugger_detection_start(void)
{
    if (settings.failure_timeout != NEVER && !settings.deterministic)
        check_some_children(EV_DEFAULT, &check_timer, 0);
}

bool debugger_explains_silence(struct local_rank *child)
{
    if (settings.deterministic) /* a debugger that holds one rank holds the time too */
        return false;
    check_for_debugger(child);
    return child->was_debugged || clock_now() < child->fence_refused_until;
}
