#include "core/init/blocked_reporter.h"

#include "base/process_activity.h"
#include "base/settings.h"
#include "core/engine/frame_counts.h"
#include "core/engine/library_engine.h"
#include "core/init/blocked_report_builder.h"
#include "core/inject/injection.h"
#include "core/pmi/pmi.h"
#include "core/progress/wait.h"
#include "core/termination/role.h"
#include "ft/service/service.h"

#include <stdlib.h>
#include <string.h>

/* How long nothing must have happened. A rank that may not report then looks again at this interval, since
 * no event tells it that a thread has exited or that a debugger has left. */
#define IDLE_TIME (1 * SECOND)

struct snapshot {
    struct blocked_report *report; /* NULL if the rank is not surely blocked */
    uint64_t switch_count;         /* of the threads that are in no wait */
};

static struct snapshot reported;
static uint64_t last_event_count;
static int64_t next_look;
static _Atomic int asked_round; /* 0 if there is no query to answer */

static bool is_waiting_thread(pid_t thread)
{
    return wait_has_thread(library_progress, thread);
}

/* In a deterministic run a debugger that holds one rank holds the time too. */
static bool may_be_held(void)
{
    return !settings.deterministic && process_is_debugged();
}

/* Whether something could release this rank, or another, that no report would show. */
static bool is_in_doubt(void)
{
    bool is_failure_under_way = !role_is_not_terminating() || frame_counts_have_lost_peer(library_engine);
    /* Gossip that has not been acknowledged may hold a revocation. */
    return is_failure_under_way || !service_gossip_is_flushed() || library_progress->timers ||
           injection_is_pending() || process_has_pending_timer() || may_be_held();
}

/* OpenMP's threads spin for a while before they sleep. That is real time, which a deterministic run must sit
 * out so that it reports at the same virtual time in every run. */
static bool are_threads_parked(uint64_t *switch_count)
{
    enum { MAX_MILLISECONDS = 1000 };
    static int milliseconds;
    for (; !process_threads_are_parked(is_waiting_thread, switch_count); milliseconds++) {
        if (!settings.deterministic || milliseconds == MAX_MILLISECONDS)
            return false;
        clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    milliseconds = 0;
    return true;
}

static struct snapshot take_snapshot(void)
{
    struct snapshot snapshot = {0};
    if (!is_in_doubt() && are_threads_parked(&snapshot.switch_count))
        snapshot.report = blocked_report_build();
    return snapshot;
}

static void withdraw(void)
{
    library_progress->on_next_event = NULL;
    free(reported.report);
    reported.report = NULL;
    pmi_report_unblocked();
}

static void report(void)
{
    struct snapshot snapshot = take_snapshot();
    if (snapshot.report && pmi_report_blocked(snapshot.report)) {
        reported = snapshot;
        library_progress->on_next_event = withdraw;
    } else {
        free(snapshot.report);
    }
}

/* No event tells of another thread that has run, nor of a lock in shared memory that has come free. */
static bool report_still_holds(void)
{
    struct snapshot now = take_snapshot();
    size_t bytes = blocked_report_bytes(reported.report);
    bool holds = now.report && now.switch_count == reported.switch_count &&
                 blocked_report_bytes(now.report) == bytes && memcmp(now.report, reported.report, bytes) == 0;
    free(now.report);
    return holds;
}

static void answer_query(int64_t now)
{
    int round = atomic_exchange(&asked_round, 0);
    /* A termination that the launcher has reported before its query is among the work items by now. */
    if (!progress_has_work_items(library_progress) && report_still_holds()) {
        pmi_report_still_blocked(round);
    } else {
        withdraw();
        next_look = now + IDLE_TIME;
    }
}

static int64_t before_sleep(int64_t now)
{
    if (library_progress->event_count != last_event_count) {
        last_event_count = library_progress->event_count;
        next_look = now + IDLE_TIME;
    }
    bool has_work = reported.report ? asked_round != 0 : now >= next_look;
    /* Otherwise the thread that is the last to sleep does it. */
    if (has_work && wait_all_are_idle(library_progress)) {
        if (reported.report)
            answer_query(now);
        else
            report();
    }
    if (reported.report)
        return NEVER;
    if (now >= next_look)
        next_look = now + IDLE_TIME;
    return next_look - now;
}

void blocked_reporter_start(void)
{
    if (settings.on_deadlock == ON_DEADLOCK_OFF || !pmi_features()->detects_deadlocks)
        return;
    last_event_count = library_progress->event_count;
    next_look = progress_now(library_progress) + IDLE_TIME;
    library_progress->before_sleep = before_sleep;
}

void blocked_reporter_on_query(int round)
{
    asked_round = round;
    progress_interrupt_sleep(library_progress);
}
