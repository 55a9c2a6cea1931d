#include "core/runtime/progress.h"

#include "base/clock.h"
#include "base/resource_limit.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/sources.h"

#include <assert.h>
#include <errno.h>
#include <mpi.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#define CONNECTION_POLL_INTERVAL (50 * MICROSECOND)
enum { MOST_PASSES = 128 }; /* of one progress_poll, which must return although frames keep coming */

struct sources sources = {.alarm = -1};
_Atomic(struct work_item *) progress_posted;
_Atomic(bool (*)(void)) progress_pump;

static struct work_item *first_work_item, **work_end = &first_work_item;
static struct timer *timers; /* soonest first */
static int64_t next_connection_poll;

static bool claim(struct work_item *work)
{
    return !__atomic_exchange_n(&work->queued, true, __ATOMIC_ACQ_REL);
}

void progress_defer(struct work_item *work)
{
    if (!claim(work))
        return;
    work->next = NULL;
    *work_end = work;
    work_end = &work->next;
    progress_notify();
}

void progress_post(struct work_item *work)
{
    if (!claim(work))
        return;
    struct work_item *newest = progress_posted;
    do
        work->next = newest;
    while (!atomic_compare_exchange_weak(&progress_posted, &newest, work));
    eventfd_write(sources.alarm, 1);
}

static void run_work(struct work_item *work)
{
    while (work) {
        struct work_item *next = work->next;
        (void)__atomic_exchange_n(&work->queued, false, __ATOMIC_ACQ_REL);
        work->run(work);
        work = next;
    }
}

static __attribute__((noinline)) void run_all_work(void)
{
    struct work_item *deferred = first_work_item;
    first_work_item = NULL;
    work_end = &first_work_item;

    struct work_item *oldest = NULL;
    for (struct work_item *work = atomic_exchange(&progress_posted, NULL), *older; work; work = older) {
        older = work->next;
        work->next = oldest;
        oldest = work;
    }
    run_work(oldest);
    run_work(deferred);
}

static bool has_work(void)
{
    return first_work_item || atomic_load_explicit(&progress_posted, memory_order_relaxed);
}

void progress_start_timer(struct timer *timer, int64_t deadline)
{
    progress_stop_timer(timer);
    timer->deadline = deadline;
    struct timer *before = timers ? timers->prev : NULL;
    while (before && before->deadline > deadline)
        before = before == timers ? NULL : before->prev;
    DL_APPEND_ELEM(timers, before, timer);
    if (timers == timer)
        progress_notify();
}

void progress_stop_timer(struct timer *timer)
{
    if (!timer->prev)
        return;
    DL_DELETE(timers, timer);
    timer->prev = NULL;
}

bool sources_poll(void)
{
    bool busy = false;
    for (int i = 0; i < sources.transport_count; i++)
        busy |= sources.transports[i]->operations->poll(sources.transports[i]);
    if (unlikely(has_work())) {
        run_all_work();
        busy = true;
    }
    return progress_flush() || busy;
}

bool progress_poll_connections(void)
{
    bool busy = false;
    for (int i = 0; i < sources.transport_count; i++)
        busy |= sources.transports[i]->operations->poll_connections(sources.transports[i]);
    return busy;
}

bool sources_tend(int64_t now, bool always)
{
    bool busy = false;
    if (always || now >= next_connection_poll) {
        next_connection_poll = now + CONNECTION_POLL_INTERVAL;
        busy = progress_poll_connections();
    }
    while (timers && timers->deadline <= now) {
        struct timer *timer = timers;
        progress_stop_timer(timer);
        if (timer->expire)
            timer->expire(timer);
        busy = true;
    }
    return busy;
}

bool progress_poll(void)
{
    atomic_store_explicit(&sources.polls, atomic_load_explicit(&sources.polls, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    bool busy = sources_tend(clock_now(), false);
    for (int pass = 0; pass < MOST_PASSES && sources_poll(); pass++)
        busy = true;
    if (busy)
        progress_notify();
    return busy;
}

void sources_arm(struct sleep_plan *plan)
{
    plan->descriptors[0] = (struct pollfd){.fd = sources.alarm, .events = POLLIN};
    plan->count = 1;
    plan->longest = timers ? timers->deadline - clock_now() : NEVER;
    for (int i = 0; i < sources.transport_count; i++) {
        struct transport *transport = sources.transports[i];
        int64_t longest = transport->operations->arm(transport);
        if (longest < plan->longest)
            plan->longest = longest;
        plan->descriptors[plan->count++] = (struct pollfd){.fd = transport->descriptor, .events = POLLIN};
    }
    if (plan->longest < 0 || has_work())
        plan->longest = 0;
}

bool sources_sleep(struct sleep_plan *plan)
{
    struct timespec limit = {.tv_sec = plan->longest / SECOND, .tv_nsec = plan->longest % SECOND};
    return ppoll(plan->descriptors, plan->count, plan->longest == NEVER ? NULL : &limit, NULL) > 0;
}

void sources_disarm(const struct sleep_plan *plan)
{
    eventfd_t rings;
    if (plan->descriptors[0].revents)
        eventfd_read(sources.alarm, &rings);
    for (int i = 0; i < sources.transport_count; i++)
        sources.transports[i]->operations->disarm(sources.transports[i]);
}

int progress_open(bool oversubscribed)
{
    sources.oversubscribed = oversubscribed;
    /* It is never closed, since another thread may post at any time. */
    if (sources.alarm < 0)
        sources.alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (sources.alarm < 0)
        return error_detail(MPI_ERR_OTHER, "cannot create an eventfd: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    return background_start();
}

void progress_add_transport(struct transport *transport)
{
    assert(sources.transport_count < MOST_TRANSPORTS);
    sources.transports[sources.transport_count++] = transport;
    progress_notify();
}
