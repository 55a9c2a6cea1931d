#include "core/inject/injection.h"

#include "base/clock.h"
#include "base/fatal.h"
#include "base/fault_parser.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/termination/termination.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct fault_list list;
static struct trigger {
    struct task timer;
    _Atomic bool has_fired;
    _Atomic int64_t active_until; /* of a fault that lasts */
} triggers[FAULT_LIMIT];
static _Atomic uint64_t calls[CALL_COUNT], passes[POINT_COUNT];
static THREAD_LOCAL uint64_t latest_number[2]; /* the call that this thread is in, and its count */

static bool is_here(const struct fault *fault)
{
    return fault->rank == launch_info->self.rank;
}

static void pause_for(int64_t duration)
{
    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}

static void activate(int index)
{
    int64_t duration = list.faults[index].duration;
    triggers[index].active_until = duration == NEVER ? NEVER : clock_now() + duration;
}

static void *quit(void *fault)
{
    termination_quit(MPI_COMM_WORLD, ((const struct fault *)fault)->number);
    return NULL;
}

static void quit_in_new_thread(struct fault *fault)
{
    int error = thread_start_for_application("exeunt-quit", quit, fault);
    if (error)
        fatal_exit("cannot start a thread for the fault '%s': %s", fault->text, thread_explain(error).text);
}

static void act(struct fault *fault, bool on_service_thread)
{
    switch (fault->action) {
    case FAULT_KILL:
    case FAULT_SIGNAL:
    case FAULT_FREEZE:
        if (on_service_thread)
            kill(getpid(), fault->number);
        else
            raise(fault->number); /* to this very thread, so that it goes no further */
        break;
    case FAULT_EXIT:
        _exit(fault->number);
    case FAULT_ABORT:
        termination_abort(MPI_COMM_WORLD, fault->number);
        break;
    case FAULT_QUIT:
        if (on_service_thread)
            quit_in_new_thread(fault);
        else
            quit(fault);
        break;
    case FAULT_KILL_HOST:
        if (on_service_thread)
            break;
        for (;;)
            pause(); /* until mpiexec has done it */
    default:
        activate((int)(fault - list.faults));
    }
}

static void fire(int index, const char *name, uint64_t occurrence)
{
    char where[80];
    if (atomic_exchange(&triggers[index].has_fired, true))
        return;
    if (name)
        snprintf(where, sizeof where, "%s:%llu", name, (unsigned long long)occurrence);
    else
        snprintf(where, sizeof where, "%s %s", global_lock.occupied ? "in" : "in or after", global_lock.call);
    pmi_report_fault(index, where);
    act(&list.faults[index], !name);
}

static void on_timer(struct task *task)
{
    fire((int)((struct trigger *)task - triggers), NULL, 0);
}

static void fire_matching(enum fault_trigger trigger, int place, const char *name, uint64_t occurrence)
{
    for (int i = 0; i < list.count; i++) {
        const struct fault *fault = &list.faults[i];
        if (is_here(fault) && fault->trigger == trigger && fault->place == place &&
            fault->occurrence == occurrence)
            fire(i, name, occurrence);
    }
}

static void on_call(enum call call, enum call_moment moment)
{
    if (moment == CALL_AFTER) {
        fire_matching(TRIGGER_AFTER_CALL, (int)call, call_name(call),
                      latest_number[0] == call ? latest_number[1] : calls[call]);
        return;
    }
    latest_number[0] = call;
    latest_number[1] = ++calls[call];
    for (int i = 0; i < list.count; i++)
        if (list.faults[i].action == FAULT_SLOW && is_here(&list.faults[i]) &&
            triggers[i].active_until > clock_now())
            pause_for(list.faults[i].amount);
    fire_matching(TRIGGER_BEFORE_CALL, (int)call, call_name(call), latest_number[1]);
}

static void on_point(enum protocol_point point)
{
    fire_matching(TRIGGER_POINT, (int)point, point_name(point), ++passes[point]);
}

static bool is_within(const struct fault *fault, uint64_t rank)
{
    return rank >= fault->first && rank < fault->end;
}

static bool separates(const struct fault *fault, uint64_t from, uint64_t to)
{
    if (fault->action == FAULT_PARTITION)
        return is_within(fault, from) != is_within(fault, to);
    if (fault->action == FAULT_CUT)
        return (from == fault->rank && is_within(fault, to)) ||
               (!fault->one_way && to == fault->rank && is_within(fault, from));
    return (fault->action == FAULT_DROP && (from == fault->rank || to == fault->rank));
}

static int64_t filter(struct process_id peer, bool outgoing)
{
    uint64_t self = launch_info->self.rank,
             other = peer.world == launch_info->self.world ? peer.rank : UINT64_MAX;
    int64_t delay = 0, now = clock_now();
    for (int i = 0; i < list.count; i++) {
        const struct fault *fault = &list.faults[i];
        if (triggers[i].active_until <= now)
            continue;
        if (separates(fault, outgoing ? self : other, outgoing ? other : self))
            return NEVER;
        delay += fault->action == FAULT_DELAY && is_here(fault) && outgoing ? fault->amount : 0;
    }
    return delay;
}

void injection_hear_fired(int index)
{
    if (index < 0 || index >= list.count)
        return;
    if (!is_here(&list.faults[index]))
        activate(index);
    for (int i = 0; i < list.count; i++)
        if (is_here(&list.faults[i]) && list.faults[i].trigger == TRIGGER_FAULT &&
            list.faults[i].place == index)
            task_schedule(&triggers[i].timer, clock_now() + list.faults[i].time);
}

void injection_report_counts(void)
{
    for (uint64_t call = 0; settings.trace_calls && call < CALL_COUNT; call++)
        if (calls[call])
            trace_event((struct event){EVENT_CALLED, .context = call, .value = (int64_t)calls[call]});
    for (uint64_t point = 0; settings.trace_calls && point < POINT_COUNT; point++)
        if (passes[point])
            trace_event((struct event){EVENT_PASSED, .context = point, .value = (int64_t)passes[point]});
}

int injection_prepare(void)
{
    char reason[FAULT_PROBLEM_BYTES];
    if (settings.events[0] && pmi_features()->keeps_event_log)
        trace_event_hook = pmi_report_event;
    /* Faults are for the first world, and not for a program that one of its ranks runs. */
    bool is_target = !launch_info->parent_port && !launch_info->is_run_by_a_rank;
    if (is_target && !faults_parse(settings.inject, settings.seed, launch_info->size, &list, reason))
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    for (int i = 0; i < list.count; i++) {
        triggers[i].timer.run = on_timer;
        if (!pmi_features()->relays_faults && fault_needs_mpiexec(&list.faults[i]))
            return error_detail(MPI_ERR_OTHER, "the fault '%s' needs mpiexec", list.faults[i].text);
    }
    if (list.count || settings.trace_calls) {
        trace_call_hook = on_call;
        trace_point_hook = on_point;
    }
    return MPI_SUCCESS;
}

void injection_start(void)
{
    if (!trace_call_hook)
        return;
    service_set_filter(filter);
    for (int i = 0; i < list.count; i++)
        if (is_here(&list.faults[i]) && list.faults[i].trigger == TRIGGER_TIME)
            task_schedule(&triggers[i].timer, clock_now() + list.faults[i].time);
    for (enum call call = 0; call < CALL_COUNT; call++)
        if (strcmp(call_name(call), global_lock.call) == 0)
            on_call(call, CALL_BEFORE);
}
