/* The thread that polls while the application stays away from MPI. */
#include "base/clock.h"
#include "base/thread.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/progress.h"
#include "core/runtime/sources.h"

#include <errno.h>
#include <mpi.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define NAP (10 * MILLISECOND)
enum { MOST_PASSES = 64 }; /* before the application gets a chance to enter */

static int bell = -1; /* an eventfd, rung when the first hold is taken */
static _Atomic int holds;
static THREAD_LOCAL bool in_background;

static void nap(void)
{
    eventfd_t rings;
    if (poll(&(struct pollfd){.fd = bell, .events = POLLIN}, 1, holds ? (int)(NAP / MILLISECOND) : -1) > 0)
        eventfd_read(bell, &rings);
}

static bool application_is_away(unsigned polls)
{
    return sources.polls == polls && !sources.sleepers && holds;
}

/* Does what there is to do and plans the next sleep. False if the application is back. */
static bool take_turn(struct sleep_plan *plan, unsigned polls)
{
    if (!application_is_away(polls) || !global_lock_try_acquire())
        return false;
    bool away = application_is_away(polls);
    if (away) {
        sources_disarm(plan);
        sources_tend(clock_now(), true);
        for (int pass = 0; pass < MOST_PASSES && sources_poll(); pass++)
            continue;
        sources_arm(plan);
    }
    global_lock_release();
    return away;
}

/* Sleeps by the plan, but looks up now and then, since the application may start a send without polling. */
static void sleep_by(struct sleep_plan *plan, unsigned polls)
{
    int64_t left = plan->longest;
    plan->descriptors[plan->count++] = (struct pollfd){.fd = bell, .events = POLLIN};
    while (left > 0 && application_is_away(polls)) {
        plan->longest = left < NAP ? left : NAP;
        if (sources_sleep(plan) || progress_pump)
            break;
        left -= plan->longest;
    }
    eventfd_t rings;
    if (plan->descriptors[plan->count - 1].revents)
        eventfd_read(bell, &rings);
}

static void *run(UNUSED void *argument)
{
    in_background = true;
    for (;;) {
        unsigned polls = sources.polls;
        nap();
        struct sleep_plan plan = {0};
        while (take_turn(&plan, polls))
            sleep_by(&plan, polls);
    }
    return NULL;
}

/* The thread is started with MPI and not by the first hold, since most holders could not report its lack: the
 * application would merely wait for as long as its peer computes. */
int background_start(void)
{
    if (bell >= 0)
        return MPI_SUCCESS;
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return error_detail(MPI_ERR_OTHER, "cannot create an eventfd: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    int error = thread_start("exeunt-progress", run, NULL);
    if (!error)
        return MPI_SUCCESS;
    close(bell);
    bell = -1;
    return error_detail(MPI_ERR_OTHER, "cannot start a thread: %s", thread_explain(error).text);
}

void progress_thread_hold(void)
{
    if (holds++ == 0)
        eventfd_write(bell, 1);
}

void progress_thread_release(void)
{
    if (holds)
        holds--;
}

bool progress_thread_is_current(void)
{
    return in_background;
}
