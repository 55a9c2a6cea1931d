#include "core/progress/progress_thread.h"

#include "base/memory.h"
#include "base/thread.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <mpi.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The application counts as away once it has not polled for this long. */
#define CHECK_INTERVAL (10 * MILLISECOND)
enum { MAX_PASSES = 64 }; /* before the application gets a chance to take the lock */

struct progress_thread {
    struct progress *progress;
    int wakeup_descriptor; /* an eventfd, written by the first hold and by the stop */
    _Atomic bool must_stop;
    sem_t has_stopped;
};

static THREAD_LOCAL bool is_progress_thread;

static void clear_wakeups(const struct progress_thread *thread)
{
    eventfd_t wakeups;
    eventfd_read(thread->wakeup_descriptor, &wakeups);
}

static void sleep_until_next_check(const struct progress_thread *thread)
{
    int milliseconds = thread->progress->thread_holds ? (int)(CHECK_INTERVAL / MILLISECOND) : -1;
    if (poll(&(struct pollfd){.fd = thread->wakeup_descriptor, .events = POLLIN}, 1, milliseconds) > 0)
        clear_wakeups(thread);
}

/* `polls` is the application's count when it was last seen. */
static bool is_needed(const struct progress_thread *thread, unsigned polls)
{
    const struct progress *progress = thread->progress;
    bool application_is_away = progress->polls == polls && !progress->sleepers;
    return application_is_away && progress->thread_holds && !thread->must_stop;
}

/* Does what there is to do and plans the next sleep. False if the application is back. */
static bool poll_for_application(const struct progress_thread *thread, struct sleep_plan *plan,
                                 unsigned polls)
{
    struct progress *progress = thread->progress;
    if (!is_needed(thread, polls) || !global_lock_try_acquire())
        return false;
    bool needed = is_needed(thread, polls);
    if (needed) {
        progress_disarm(progress, plan);
        progress_poll_timers(progress, progress_now(progress), true);
        for (int pass = 0; pass < MAX_PASSES && progress_poll_frames(progress); pass++)
            continue;
        progress_arm(progress, plan);
    }
    global_lock_release();
    return needed;
}

static bool has_due_work(const struct progress *progress)
{
    if (progress->has_queued_frames || progress->memory_poller)
        return true;
    if (!global_lock_try_acquire())
        return false;
    bool is_timer_due = progress->timers && progress->timers->deadline <= progress_now(progress);
    bool has_work = is_timer_due || progress_has_work_items(progress);
    global_lock_release();
    return has_work;
}

/* Sleeps in short pieces, since the application may queue a send, defer work, start a timer or start to watch
 * a slot without polling, and that wakes nobody. */
static void sleep_until_event(const struct progress_thread *thread, struct sleep_plan *plan, unsigned polls)
{
    int64_t time_left = plan->timeout;
    struct pollfd *own = &plan->descriptors[plan->count++];
    *own = (struct pollfd){.fd = thread->wakeup_descriptor, .events = POLLIN};
    while (time_left > 0 && is_needed(thread, polls)) {
        plan->timeout = time_left < CHECK_INTERVAL ? time_left : CHECK_INTERVAL;
        if (progress_sleep(plan) || (is_needed(thread, polls) && has_due_work(thread->progress)))
            break;
        time_left -= plan->timeout;
    }
    if (own->revents)
        clear_wakeups(thread);
}

static void *run(void *argument)
{
    struct progress_thread *thread = argument;
    is_progress_thread = true;
    while (!thread->must_stop) {
        unsigned polls = thread->progress->polls;
        sleep_until_next_check(thread);
        struct sleep_plan plan = {0};
        while (poll_for_application(thread, &plan, polls))
            sleep_until_event(thread, &plan, polls);
    }
    sem_post(&thread->has_stopped);
    return NULL;
}

static void destroy(struct progress_thread *thread)
{
    close(thread->wakeup_descriptor);
    sem_destroy(&thread->has_stopped);
    free(thread);
}

int progress_thread_start(struct progress *progress)
{
    int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0)
        return error_detail(MPI_ERR_OTHER, "cannot create an eventfd: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    struct progress_thread *thread = memory_allocate(sizeof *thread);
    *thread = (struct progress_thread){.progress = progress, .wakeup_descriptor = descriptor};
    sem_init(&thread->has_stopped, 0, 0);
    int error = thread_start("exeunt-progress", run, thread);
    if (error) {
        destroy(thread);
        return error_detail(MPI_ERR_OTHER, "cannot start a thread: %s", thread_explain(error).text);
    }
    progress->thread = thread;
    return MPI_SUCCESS;
}

void progress_thread_stop(struct progress *progress)
{
    struct progress_thread *thread = progress->thread;
    if (!thread)
        return;
    /* The thread only ever tries the global lock, so it gets to its end although the caller holds that. */
    thread->must_stop = true;
    eventfd_write(thread->wakeup_descriptor, 1);
    while (sem_wait(&thread->has_stopped) != 0 && errno == EINTR)
        continue;
    progress->thread = NULL;
    destroy(thread);
}

void progress_thread_hold(struct progress *progress)
{
    if (progress->thread_holds++ == 0 && progress->thread)
        eventfd_write(progress->thread->wakeup_descriptor, 1);
}

void progress_thread_release(struct progress *progress)
{
    if (progress->thread_holds)
        progress->thread_holds--;
}

bool progress_thread_is_current(void)
{
    return is_progress_thread;
}
