#include "core/inject/injection.h"

#include "base/clock.h"
#include "base/fatal.h"
#include "base/fault_parser.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/inject/place_trace.h"
#include "core/inject/program_points.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/termination/quit.h"
#include "core/termination/termination.h"
#include "core/termination/warning.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct fault_list list;

/* By the index of the fault in the list. */
static struct fault_state {
    struct task timer;
    _Atomic bool has_fired;
    _Atomic bool is_announced;    /* mpiexec has said that it has fired, and has done its own part */
    _Atomic int64_t active_until; /* of a fault that lasts */
} states[FAULT_LIMIT];

/* How often this process has made each call, and passed each tracepoint. */
static _Atomic uint64_t calls[CALL_COUNT];
static _Atomic uint64_t passes[POINT_COUNT];

/* The call that this thread is in. Other threads may have raised its count before it returns. */
static THREAD_LOCAL struct {
    enum call call;
    uint64_t occurrence;
} current;

static bool is_here(const struct fault *fault)
{
    return fault->rank == launch_info->self.rank;
}

static void pause_for(int64_t duration)
{
    nanosleep(&(struct timespec){.tv_sec = duration / SECOND, .tv_nsec = duration % SECOND}, NULL);
}

static void activate(int index)
{
    int64_t duration = list.faults[index].duration;
    states[index].active_until = duration == NEVER ? NEVER : clock_now() + duration;
}

static void *quit(void *fault)
{
    quit_comm(MPI_COMM_WORLD, ((const struct fault *)fault)->number);
    return NULL;
}

/* A quit runs the application's exit handlers, and the service thread must go on meanwhile. */
static void quit_in_new_thread(struct fault *fault)
{
    int error = thread_start_for_application("exeunt-quit", quit, fault);
    if (error)
        fatal_exit("cannot start a thread for the fault '%s': %s", fault->text, thread_explain(error).text);
}

static void carry_out(struct fault *fault, bool on_service_thread)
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
    case FAULT_WARN:
        warning_set(0);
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

/* `name` is that of the call or tracepoint, and NULL for a timer, which runs on the service thread. */
static void fire(int index, const char *name, uint64_t occurrence)
{
    enum { WHERE_BYTES = 80 };
    char where[WHERE_BYTES];
    if (atomic_exchange(&states[index].has_fired, true))
        return;
    if (name)
        snprintf(where, sizeof where, "%s:%llu", name, (unsigned long long)occurrence);
    else
        snprintf(where, sizeof where, "%s %s", global_lock.application_is_inside ? "in" : "in or after",
                 global_lock.call);
    pmi_report_fault(index, where);
    carry_out(&list.faults[index], name == NULL);
}

static void on_timer(struct task *task)
{
    fire((int)(container_of(task, struct fault_state, timer) - states), NULL, 0);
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

static void slow_down(void)
{
    for (int i = 0; i < list.count; i++) {
        const struct fault *fault = &list.faults[i];
        if (fault->action == FAULT_SLOW && is_here(fault) && states[i].active_until > clock_now())
            pause_for(fault->amount);
    }
}

static void on_call(enum call call, enum call_moment moment)
{
    if (moment == CALL_AFTER) {
        /* It is not the current one if a callback has made another call meanwhile. */
        uint64_t occurrence = current.call == call ? current.occurrence : calls[call];
        fire_matching(TRIGGER_AFTER_CALL, (int)call, call_name(call), occurrence);
        return;
    }
    current.call = call;
    current.occurrence = ++calls[call];
    place_trace_add(PLACE_CALL, call_name(call), current.occurrence);
    slow_down();
    fire_matching(TRIGGER_BEFORE_CALL, (int)call, call_name(call), current.occurrence);
}

static void on_point(enum protocol_point point)
{
    uint64_t occurrence = ++passes[point];
    place_trace_add(PLACE_PROTOCOL_POINT, point_name(point), occurrence);
    fire_matching(TRIGGER_POINT, (int)point, point_name(point), occurrence);
}

static void on_program_point(const char *name, uint64_t occurrence)
{
    place_trace_add(PLACE_PROGRAM_POINT, name, occurrence);
    for (int i = 0; i < list.count; i++) {
        const struct fault *fault = &list.faults[i];
        if (is_here(fault) && fault->trigger == TRIGGER_PROGRAM_POINT && fault->occurrence == occurrence &&
            strcmp(fault->point, name) == 0)
            fire(i, name, occurrence);
    }
}

static bool is_within(const struct fault *fault, uint64_t rank)
{
    return rank >= fault->first && rank < fault->end;
}

static bool separates(const struct fault *fault, uint64_t from, uint64_t to)
{
    if (fault->action == FAULT_PARTITION)
        return is_within(fault, from) != is_within(fault, to);
    if (fault->action == FAULT_CUT) {
        bool is_outward = from == fault->rank && is_within(fault, to);
        bool is_inward = to == fault->rank && is_within(fault, from);
        return is_outward || (is_inward && !fault->one_way);
    }
    return fault->action == FAULT_DROP && (from == fault->rank || to == fault->rank);
}

/* How long to hold back a datagram of the control plane; NEVER drops it. */
static int64_t datagram_delay(struct process_id peer, bool outgoing)
{
    uint64_t self = launch_info->self.rank;
    /* No fault names a process of another world. */
    uint64_t other = peer.world == launch_info->self.world ? peer.rank : UINT64_MAX;
    uint64_t from = outgoing ? self : other;
    uint64_t to = outgoing ? other : self;
    int64_t now = clock_now();
    int64_t delay = 0;
    for (int i = 0; i < list.count; i++) {
        const struct fault *fault = &list.faults[i];
        if (states[i].active_until <= now)
            continue;
        if (separates(fault, from, to))
            return NEVER;
        if (fault->action == FAULT_DELAY && is_here(fault) && outgoing)
            delay += fault->amount;
    }
    return delay;
}

void injection_on_fault_fired(int index)
{
    if (index < 0 || index >= list.count)
        return;
    /* Where it fired it is active already. A cut needs its other end too. */
    if (!is_here(&list.faults[index]))
        activate(index);
    states[index].is_announced = true;
    for (int i = 0; i < list.count; i++)
        if (is_here(&list.faults[i]) && list.faults[i].trigger == TRIGGER_FAULT &&
            list.faults[i].place == index)
            task_schedule(&states[i].timer, clock_now() + list.faults[i].time);
}

bool injection_is_pending(void)
{
    for (int i = 0; i < list.count; i++) {
        enum fault_action action = list.faults[i].action;
        bool affects_datagrams =
            action == FAULT_DROP || action == FAULT_DELAY || action == FAULT_CUT || action == FAULT_PARTITION;
        if (!states[i].is_announced || (affects_datagrams && states[i].active_until > clock_now()))
            return true;
    }
    return false;
}

void injection_report_counts(void)
{
    if (!settings.trace_calls)
        return;
    for (uint64_t call = 0; call < CALL_COUNT; call++)
        if (calls[call])
            trace_event((struct event){.kind = EVENT_CALLED, .context = call, .value = (int64_t)calls[call]});
    for (uint64_t point = 0; point < POINT_COUNT; point++)
        if (passes[point])
            trace_event(
                (struct event){.kind = EVENT_PASSED, .context = point, .value = (int64_t)passes[point]});
    program_points_report_counts();
}

static bool has_fired_before_launch(int index)
{
    return list.faults[index].attempts != FAULT_EVERY_ATTEMPT && (launch_info->fired_faults >> index) & 1;
}

static bool may_fire(int index)
{
    const struct fault *fault = &list.faults[index];
    bool is_for_other_attempt =
        fault->attempts == FAULT_ONE_ATTEMPT && fault->restart_count != launch_info->restart_count;
    return !is_for_other_attempt && !has_fired_before_launch(index);
}

/* What a fault follows may have fired in an earlier attempt. */
static bool is_timed_from_init(const struct fault *fault)
{
    return fault->trigger == TRIGGER_TIME ||
           (fault->trigger == TRIGGER_FAULT && has_fired_before_launch(fault->place));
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
        states[i].timer.run = on_timer;
        states[i].has_fired = states[i].is_announced = !may_fire(i);
        if (!pmi_features()->relays_faults && fault_needs_mpiexec(&list.faults[i]))
            return error_detail(MPI_ERR_OTHER, "the fault '%s' needs mpiexec", list.faults[i].text);
    }
    int error = place_trace_prepare();
    if (error)
        return error;
    if (list.count || settings.trace_calls || place_trace_is_on()) {
        trace_call_hook = on_call;
        trace_point_hook = on_point;
    }
    return MPI_SUCCESS;
}

void injection_start(void)
{
    if (trace_call_hook || trace_event_hook)
        program_points_watch(on_program_point);
    if (!trace_call_hook)
        return;
    service_set_filter(datagram_delay);
    for (int i = 0; i < list.count; i++)
        if (is_here(&list.faults[i]) && is_timed_from_init(&list.faults[i]))
            task_schedule(&states[i].timer, clock_now() + list.faults[i].time);
    /* The hooks were not yet set when the call that is under way began. */
    for (enum call call = 0; call < CALL_COUNT; call++)
        if (strcmp(call_name(call), global_lock.call) == 0)
            on_call(call, CALL_BEFORE);
}
