#include "ft/service/event_loop.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int poller = -1;
static struct task *timers, wakeup_task;
static int64_t sleeps_until; /* 0 while the thread is awake */
/* A list that needs no lock, since a signal handler may have interrupted the holder of the mutex. */
static _Atomic(struct task *) tasks_from_signals;

static void on_wakeup(struct task *task)
{
    eventfd_t count;
    eventfd_read(task->descriptor, &count);
    struct task *ready = atomic_exchange(&tasks_from_signals, NULL);
    while (ready) {
        struct task *next = ready->next;
        ready->run(ready);
        ready = next;
    }
}

int event_loop_open(void)
{
    if (poller >= 0)
        return 0;
    int wakeup_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeup_descriptor < 0)
        return errno;
    wakeup_task.run = on_wakeup;
    poller = epoll_create1(EPOLL_CLOEXEC);
    int error = poller < 0 ? errno : task_watch(&wakeup_task, wakeup_descriptor);
    if (error) {
        close(wakeup_descriptor);
        if (poller >= 0)
            close(poller);
        poller = -1;
    }
    return error;
}

int task_watch(struct task *task, int descriptor)
{
    task->descriptor = descriptor;
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = task};
    return epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event) == 0 ? 0 : errno;
}

void task_unwatch(struct task *task)
{
    epoll_ctl(poller, EPOLL_CTL_DEL, task->descriptor, NULL);
}

void task_schedule(struct task *task, int64_t deadline)
{
    pthread_mutex_lock(&mutex);
    if (timers)
        LL_DELETE(timers, task);
    task->deadline = deadline;
    if (deadline != NEVER)
        LL_PREPEND(timers, task);
    bool wakes = deadline < sleeps_until;
    sleeps_until = wakes ? 0 : sleeps_until;
    pthread_mutex_unlock(&mutex);
    if (wakes)
        eventfd_write(wakeup_task.descriptor, 1);
}

void task_schedule_from_signal(struct task *task)
{
    int saved_errno = errno;
    task->next = tasks_from_signals;
    while (!atomic_compare_exchange_weak(&tasks_from_signals, &task->next, task))
        continue;
    eventfd_write(wakeup_task.descriptor, 1);
    errno = saved_errno;
}

/* Runs the timers that are due. Returns the milliseconds until the next, or -1. */
static int run_timers(void)
{
    for (;;) {
        pthread_mutex_lock(&mutex);
        struct task *soonest = timers;
        for (struct task *task = timers; task; task = task->next)
            soonest = task->deadline < soonest->deadline ? task : soonest;
        int64_t now = clock_now(), deadline = soonest ? soonest->deadline : NEVER;
        sleeps_until = deadline > now ? deadline : 0;
        if (soonest && deadline <= now)
            LL_DELETE(timers, soonest);
        pthread_mutex_unlock(&mutex);
        if (!soonest || deadline > now)
            return deadline - now > 3600 * SECOND ? 3600 * 1000
                                                  : (int)((deadline - now - 1) / MILLISECOND + 1);
        soonest->run(soonest);
    }
}

static void *serve(UNUSED void *argument)
{
    thread_set_short_slices(true);
    for (;;) {
        struct epoll_event event;
        int ready = epoll_wait(poller, &event, 1, run_timers());
        pthread_mutex_lock(&mutex);
        sleeps_until = 0;
        pthread_mutex_unlock(&mutex);
        if (ready > 0)
            ((struct task *)event.data.ptr)->run(event.data.ptr);
    }
    return NULL;
}

int event_loop_start_thread(void)
{
    return thread_start(SERVICE_THREAD_NAME, serve, NULL);
}
