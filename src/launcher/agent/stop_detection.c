#include "launcher/agent/stop_detection.h"

#include "base/deterministic/redirect_signals.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "launcher/agent/debugger_detection.h"
#include "launcher/agent/rank_monitor.h"

#include <utlist.h>

/* Pings also come in bursts, with accusations. */
enum { CHECKS_PER_TIMEOUT = 4 };

/* The wrapper or the program, or 0 if neither is stopped. A debugger's hold is another state. */
static pid_t find_stopped(const struct local_rank *child)
{
    pid_t program = child_program_pid(child);
    if (procfs_thread_state(program, program) == 'T' || scheduled_is_stopped(program))
        return program;
    return program != child->pid && procfs_thread_state(child->pid, child->pid) == 'T' ? child->pid : 0;
}

static void check_child(struct local_rank *child)
{
    pid_t stopped = find_stopped(child);
    /* A process that is stopped and continued in turn, as by cpulimit, is not frozen. */
    bool is_real_stop = stopped && !settings.deterministic;
    uint64_t switches = is_real_stop ? procfs_status_field(stopped, "voluntary_ctxt_switches:") : 0;
    bool is_same_stop = stopped && switches == child->switches_when_stopped;
    child->switches_when_stopped = switches;
    child->checks_while_stopped = is_same_stop ? child->checks_while_stopped + 1 : 0;
    if (child->checks_while_stopped >= CHECKS_PER_TIMEOUT && !debugger_explains_silence(child))
        rank_monitor_kill(child, TERMINATION_SILENCE);
}

void stop_detection_check(void)
{
    static int64_t last_check;
    if (settings.on_failure != ON_FAILURE_RESTART ||
        clock_now() - last_check < settings.failure_timeout / CHECKS_PER_TIMEOUT)
        return;
    last_check = clock_now();
    struct local_rank *child;
    DL_FOREACH (agent.children, child)
        if (!child->is_leaving && !child->is_ordered_to_terminate)
            check_child(child);
}
