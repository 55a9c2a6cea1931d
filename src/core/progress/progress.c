#include "core/progress/progress.h"

#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <mpi.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define CONNECTION_POLL_INTERVAL (50 * MICROSECOND)
enum { MAX_PASSES = 128 }; /* of one progress_poll, which must return although frames keep coming */

void progress_wake_followers(struct progress *progress)
{
    if (!progress->followers)
        return;
    progress->followers = 0;
    progress->generation++;
    syscall(SYS_futex, &progress->generation, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void progress_wake_sleepers(struct progress *progress)
{
    progress_count_event(progress);
    progress_wake_followers(progress);
    if (progress->has_leader && !progress->has_woken_leader) {
        progress->has_woken_leader = true;
        eventfd_write(progress->wakeup_descriptor, 1);
    }
}

/* False if it is queued already. */
static bool mark_queued(struct work_item *work)
{
    return !__atomic_exchange_n(&work->queued, true, __ATOMIC_ACQ_REL);
}

void progress_defer(struct progress *progress, struct work_item *work)
{
    if (!mark_queued(work))
        return;
    work->next = NULL;
    *progress->deferred_end = work;
    progress->deferred_end = &work->next;
    progress_notify(progress);
}

void progress_post(struct progress *progress, struct work_item *work)
{
    if (!mark_queued(work))
        return;
    struct work_item *newest = progress->posted;
    do
        work->next = newest;
    while (!atomic_compare_exchange_weak(&progress->posted, &newest, work));
    progress_interrupt_sleep(progress);
}

void progress_interrupt_sleep(struct progress *progress)
{
    eventfd_write(progress->wakeup_descriptor, 1);
}

static struct work_item *reversed(struct work_item *list)
{
    struct work_item *result = NULL;
    while (list) {
        struct work_item *next = list->next;
        list->next = result;
        result = list;
        list = next;
    }
    return result;
}

static void run_list(struct work_item *work)
{
    while (work) {
        struct work_item *next = work->next;
        (void)__atomic_exchange_n(&work->queued, false, __ATOMIC_ACQ_REL);
        work->run(work);
        work = next;
    }
}

static __attribute__((noinline)) void run_work_items(struct progress *progress)
{
    struct work_item *deferred = progress->deferred;
    progress->deferred = NULL;
    progress->deferred_end = &progress->deferred;
    run_list(reversed(atomic_exchange(&progress->posted, NULL)));
    run_list(deferred);
}

bool progress_has_work_items(const struct progress *progress)
{
    return progress->deferred || atomic_load_explicit(&progress->posted, memory_order_relaxed);
}

void progress_start_timer(struct progress *progress, struct timer *timer, int64_t delay)
{
    progress_stop_timer(progress, timer);
    timer->deadline = delay == NEVER ? NEVER : progress_now(progress) + delay;
    timer->is_running = true;
    /* A new timer is usually the latest, so the search starts at the end. */
    struct timer *before = progress->timers ? progress->timers->prev : NULL;
    while (before && before->deadline > timer->deadline)
        before = before == progress->timers ? NULL : before->prev;
    DL_APPEND_ELEM(progress->timers, before, timer);
    if (progress->timers == timer)
        progress_notify(progress);
}

void progress_stop_timer(struct progress *progress, struct timer *timer)
{
    if (!timer->is_running)
        return;
    DL_DELETE(progress->timers, timer);
    timer->is_running = false;
}

static ALWAYS_INLINE bool poll_memory_and_work_items(struct progress *progress)
{
    bool busy = false;
    const struct memory_poller *poller = atomic_load_explicit(&progress->memory_poller, memory_order_relaxed);
    if (unlikely(poller))
        busy |= poller->poll(progress);
    if (unlikely(progress_has_work_items(progress))) {
        run_work_items(progress);
        busy = true;
    }
    return busy;
}

/* A poll of the sockets takes as long as several messages within the host, and one such message is mostly
 * followed by another. So the sockets wait for a moment, unless they are in use too. They do not in a program
 * that computes for long between its calls, where a few polls are a long time. */
static __attribute__((noinline)) bool poll_frames_favoring_host(struct progress *progress)
{
    if (atomic_load_explicit(&progress->has_queued_frames, memory_order_relaxed))
        progress->polls_without_sockets = 0;
    bool leaves_sockets_out = progress->polls_without_sockets > 0;
    bool is_host_busy = false, are_sockets_busy = false;
    for (int i = 0; i < progress->transport_count; i++) {
        struct transport *transport = progress->transports[i];
        if (!transport->polls_sockets)
            is_host_busy |= transport->operations->poll(transport);
        else if (!leaves_sockets_out)
            are_sockets_busy |= transport->operations->poll(transport);
    }
    is_host_busy |= poll_memory_and_work_items(progress);
    if (is_host_busy && !are_sockets_busy) {
        int64_t tick = clock_latest_tick();
        progress->polls_without_sockets = tick == progress->tick_of_local_event ? settings.local_polls : 0;
        progress->tick_of_local_event = tick;
    } else if (leaves_sockets_out) {
        progress->polls_without_sockets--;
    }
    return progress_flush(progress) || is_host_busy || are_sockets_busy;
}

bool progress_poll_frames(struct progress *progress)
{
    if (unlikely(progress->may_leave_sockets_out))
        return poll_frames_favoring_host(progress);
    bool busy = false;
    for (int i = 0; i < progress->transport_count; i++)
        busy |= progress->transports[i]->operations->poll(progress->transports[i]);
    busy |= poll_memory_and_work_items(progress);
    return progress_flush(progress) || busy;
}

bool progress_poll_connections(struct progress *progress)
{
    bool busy = false;
    for (int i = 0; i < progress->transport_count; i++)
        busy |= progress->transports[i]->operations->poll_connections(progress->transports[i]);
    return busy;
}

bool progress_poll_timers(struct progress *progress, int64_t now, bool after_sleep)
{
    bool busy = false;
    if (after_sleep || now >= progress->next_connection_poll) {
        progress->next_connection_poll = now + CONNECTION_POLL_INTERVAL;
        progress->polls_without_sockets = 0;
        busy = progress_poll_connections(progress);
    }
    while (progress->timers && progress->timers->deadline <= now) {
        struct timer *timer = progress->timers;
        progress_stop_timer(progress, timer);
        if (timer->expire)
            timer->expire(timer);
        busy = true;
    }
    return busy;
}

bool progress_poll_until(struct progress *progress, bool (*is_done)(void *subject), void *subject)
{
    progress_count_poll(progress);
    bool busy = progress_poll_timers(progress, progress_now(progress), false);
    for (int pass = 0; pass < MAX_PASSES && progress_poll_frames(progress); pass++) {
        busy = true;
        if (is_done && is_done(subject))
            break;
    }
    if (busy)
        progress_notify(progress);
    return busy;
}

bool progress_poll(struct progress *progress)
{
    progress->polls_without_sockets = 0;
    return progress_poll_until(progress, NULL, NULL);
}

void progress_arm(struct progress *progress, struct sleep_plan *plan)
{
    plan->descriptors[0] = (struct pollfd){.fd = progress->wakeup_descriptor, .events = POLLIN};
    plan->count = 1;
    plan->timeout = progress->timers ? progress->timers->deadline - progress_now(progress) : NEVER;
    for (int i = 0; i < progress->transport_count; i++) {
        struct transport *transport = progress->transports[i];
        int64_t timeout = transport->operations->arm(transport);
        if (timeout < plan->timeout)
            plan->timeout = timeout;
        plan->descriptors[plan->count++] = (struct pollfd){.fd = transport->descriptor, .events = POLLIN};
    }
    const struct memory_poller *poller = progress->memory_poller;
    int64_t poller_timeout = poller ? poller->arm(progress) : NEVER;
    if (poller_timeout < plan->timeout)
        plan->timeout = poller_timeout;
    if (plan->timeout < 0 || progress_has_work_items(progress))
        plan->timeout = 0;
}

bool progress_sleep(struct sleep_plan *plan)
{
    struct timespec timeout = {.tv_sec = plan->timeout / SECOND, .tv_nsec = plan->timeout % SECOND};
    return ppoll(plan->descriptors, plan->count, plan->timeout == NEVER ? NULL : &timeout, NULL) > 0;
}

void progress_disarm(struct progress *progress, const struct sleep_plan *plan)
{
    eventfd_t wakeups;
    if (plan->descriptors[0].revents)
        eventfd_read(progress->wakeup_descriptor, &wakeups);
    for (int i = 0; i < progress->transport_count; i++)
        progress->transports[i]->operations->disarm(progress->transports[i]);
}

int progress_open(struct progress *progress, const struct progress_setup *setup)
{
    *progress = (struct progress){.setup = *setup,
                                  .deferred_end = &progress->deferred,
                                  .wakeup_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (progress->wakeup_descriptor < 0)
        return error_detail(MPI_ERR_OTHER, "cannot create an eventfd: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    return MPI_SUCCESS;
}

void progress_add_transport(struct progress *progress, struct transport *transport)
{
    assert(progress->transport_count < PROGRESS_MAX_TRANSPORTS);
    progress->transports[progress->transport_count++] = transport;
    /* On an oversubscribed host a wait yields after one poll, which must therefore look everywhere. */
    progress->may_leave_sockets_out |= transport->polls_sockets && !progress->setup.oversubscribed;
    progress_notify(progress);
}

void progress_close(struct progress *progress)
{
    assert(!progress->waits && !progress->thread);
    while (progress_has_work_items(progress))
        run_work_items(progress);
    while (progress->timers)
        progress_stop_timer(progress, progress->timers);
    for (int i = 0; i < progress->transport_count; i++)
        progress->transports[i]->operations->close(progress->transports[i]);
    progress->transport_count = 0;
    close(progress->wakeup_descriptor);
}
