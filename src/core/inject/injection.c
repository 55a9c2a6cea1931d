#include "core/inject/injection.h"

#include "base/clock.h"
#include "base/fault_parser.h"
#include "base/settings.h"
#include "core/inject/fault_actions.h"
#include "core/inject/faulty_transport.h"
#include "core/inject/network_faults.h"
#include "core/inject/place_trace.h"
#include "core/inject/program_points.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct fault_list list;

/* By the index of the fault in the list. */
static struct fault_state {
    struct task timer;
    bool is_for_this_attempt;  /* and has not been used up before this process was launched */
    bool is_here;              /* this process watches for its trigger */
    _Atomic uint64_t firings;  /* in this process */
    _Atomic uint64_t world;    /* whose ranks its ranges name */
    _Atomic uint64_t orders;   /* of mpiexec, that have yet to be carried out */
    _Atomic bool is_announced; /* mpiexec has said that it has fired, and has done its own part */
    _Atomic bool is_over;      /* nor will mpiexec order it again */
} states[FAULT_LIMIT];

static _Atomic bool has_started;

/* How often this process has made each call, and passed each tracepoint. */
static _Atomic uint64_t calls[CALL_COUNT];
static _Atomic uint64_t passes[POINT_COUNT];

/* The call that this thread is in. Other threads may have raised its count before it returns. */
static THREAD_LOCAL struct {
    enum call call;
    uint64_t occurrence;
} current;

/* `name` is that of the call or tracepoint, and NULL for a timer, which runs on the service thread. */
static void fire(int index, const char *name, uint64_t occurrence)
{
    enum { WHERE_BYTES = 80 };
    char where[WHERE_BYTES];
    const struct fault *fault = &list.faults[index];
    uint64_t count = states[index].firings++;
    if (count >= (fault_repeats(fault) ? fault->max_firings : 1))
        return;
    if (name)
        snprintf(where, sizeof where, "%s:%llu", name, (unsigned long long)occurrence);
    else
        snprintf(where, sizeof where, "%s %s", global_lock.application_is_inside ? "in" : "in or after",
                 global_lock.call);
    pmi_report_fault(index, where);
    fault_actions_carry_out((struct fault_firing){.fault = fault,
                                                  .index = index,
                                                  .count = count,
                                                  .world = states[index].world,
                                                  .is_on_service_thread = !name});
}

static void on_timer(struct task *task)
{
    fire((int)(container_of(task, struct fault_state, timer) - states), NULL, 0);
}

static bool is_due(int index, enum fault_trigger trigger, uint64_t occurrence)
{
    const struct fault *fault = &list.faults[index];
    if (!states[index].is_here || fault->trigger != trigger || occurrence < fault->occurrence)
        return false;
    uint64_t passes_since = occurrence - fault->occurrence;
    return fault->period ? passes_since % (uint64_t)fault->period == 0 : passes_since == 0;
}

static void fire_matching(enum fault_trigger trigger, int place, const char *name, uint64_t occurrence)
{
    for (int i = 0; i < list.count; i++)
        if (list.faults[i].place == place && is_due(i, trigger, occurrence))
            fire(i, name, occurrence);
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
    fault_actions_slow_down(&list);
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
    for (int i = 0; i < list.count; i++)
        if (is_due(i, TRIGGER_PROGRAM_POINT, occurrence) && strcmp(list.faults[i].point, name) == 0)
            fire(i, name, occurrence);
}

static int on_file_access(void)
{
    return fault_actions_take_file_error(&list);
}

/* What mpiexec says */

/* Those that come while this process is still in MPI_Init wait for its end. */
static void carry_out_orders(UNUSED struct task *task)
{
    for (int i = 0; i < list.count && has_started; i++)
        for (; states[i].orders; states[i].orders--)
            fire(i, NULL, 0);
}

static void schedule_followers(int index)
{
    for (int i = 0; i < list.count; i++)
        if (states[i].is_here && list.faults[i].trigger == TRIGGER_FAULT && list.faults[i].place == index)
            task_schedule(&states[i].timer, clock_now() + list.faults[i].time);
}

void injection_on_news(const struct fault_news *news)
{
    if (news->index >= (uint32_t)list.count)
        return;
    int index = (int)news->index;
    const struct fault *fault = &list.faults[index];
    if (news->is_order) {
        states[index].world = news->world;
        states[index].orders++;
        carry_out_orders(NULL);
        return;
    }
    /* Where it has fired it is in force already. A cut needs its other end too. */
    if (fault_separates(fault) && news->origin.world && !process_id_equal(news->origin, launch_info->self))
        network_faults_begin(fault, (struct network_endpoint){news->origin, news->host}, news->world);
    if (news->origin.world && !atomic_exchange(&states[index].is_announced, true))
        schedule_followers(index);
    if (news->is_last)
        states[index].is_over = true;
}

static bool has_fired_before_launch(int index)
{
    return !fault_outlasts_processes(&list.faults[index]) && (launch_info->fired_faults >> index) & 1;
}

static bool can_fire_while_all_are_blocked(int index)
{
    const struct fault *fault = &list.faults[index];
    const struct fault_state *state = &states[index];
    /* A spawned process or a replacement may never exist, so only it reckons with its own timer. */
    bool may_lack_target = !fault_is_series(fault) && (fault->target.spawn || fault->target.generation);
    if (!state->is_for_this_attempt || state->is_over || (may_lack_target && !state->is_here))
        return false;
    if (fault->trigger == TRIGGER_FAULT)
        return states[fault->place].is_announced || has_fired_before_launch(fault->place);
    return fault->trigger >= TRIGGER_TIME;
}

bool injection_is_pending(void)
{
    for (int i = 0; i < list.count; i++)
        if (can_fire_while_all_are_blocked(i))
            return true;
    return network_faults_are_in_force();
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

/* Starting */

/* What a fault follows may have fired in an earlier attempt. */
static bool is_timed_from_init(const struct fault *fault)
{
    return fault->trigger == TRIGGER_TIME ||
           (fault->trigger == TRIGGER_FAULT && has_fired_before_launch(fault->place));
}

static struct fault_bounds find_bounds(void)
{
    const char *text = pmi_features()->relays_faults ? getenv(FAULT_BOUNDS_VARIABLE) : NULL;
    /* Without mpiexec a host is refused anyway, and in better words. */
    if (!text)
        return (struct fault_bounds){launch_info->size, INT32_MAX - 1};
    char *rest;
    uint32_t rank_count = (uint32_t)strtoul(text, &rest, 10);
    return (struct fault_bounds){rank_count, (uint32_t)strtoul(rest, NULL, 10)};
}

static int prepare_fault(int index, struct lineage lineage)
{
    const struct fault *fault = &list.faults[index];
    if (!pmi_features()->relays_faults && fault_needs_mpiexec(fault))
        return error_detail(MPI_ERR_OTHER, "the fault '%s' needs mpiexec", fault->text);
    struct fault_candidate self = {lineage, launch_info->host_index, launch_info->host_name};
    struct fault_state *state = &states[index];
    bool is_for_other_attempt =
        fault->attempts == FAULT_ONE_ATTEMPT && fault->restart_count != launch_info->restart_count;
    state->timer.run = on_timer;
    state->world = launch_info->self.world;
    state->is_for_this_attempt = !is_for_other_attempt && !has_fired_before_launch(index);
    state->is_here =
        state->is_for_this_attempt && !fault_is_series(fault) && fault_target_matches(&fault->target, &self);
    if (fault->action == FAULT_FLIP || fault->messages & MESSAGES_APPLICATION)
        faulty_transport_enable();
    if (fault->action == FAULT_FILE_ERROR)
        trace_file_access_hook = on_file_access;
    return MPI_SUCCESS;
}

int injection_prepare(void)
{
    char reason[FAULT_PROBLEM_BYTES];
    if (settings.events[0] && pmi_features()->keeps_event_log)
        trace_event_hook = pmi_report_event;
    struct lineage lineage = {0};
    bool has_faults = settings.inject[0] && launch_info_find_lineage(&lineage);
    if (has_faults && !faults_parse(settings.inject, settings.seed, find_bounds(), &list, reason))
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    for (int i = 0; i < list.count; i++) {
        int error = prepare_fault(i, lineage);
        if (error)
            return error;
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
    for (int i = 0; i < list.count; i++)
        if (list.faults[i].messages & MESSAGES_CONTROL)
            service_set_filter(network_faults_datagram_delay);
    has_started = true;
    static struct task early_orders = {.run = carry_out_orders};
    if (list.count)
        task_schedule(&early_orders, 0);
    for (int i = 0; i < list.count; i++)
        if (states[i].is_here && is_timed_from_init(&list.faults[i]))
            task_schedule(&states[i].timer, clock_now() + list.faults[i].time);
    /* The hooks were not yet set when the call that is under way began. */
    for (enum call call = 0; call < CALL_COUNT; call++)
        if (strcmp(call_name(call), global_lock.call) == 0)
            on_call(call, CALL_BEFORE);
}
