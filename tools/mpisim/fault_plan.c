#include "fault_plan.h"

#include "base/fault_parser.h"
#include "launcher/common/text.h"
#include "usage.h"

#include <inttypes.h>
#include <stdlib.h>

static void check_fault(const struct fault *fault)
{
    const struct fault_target *target = &fault->target;
    if (fault->action != FAULT_KILL && fault->action != FAULT_FREEZE && fault->action != FAULT_KILL_HOST)
        usage_error("bad fault '%s': the simulator has kill, freeze and kill-host", fault->text);
    if (fault->trigger != TRIGGER_TIME && !fault_is_series(fault))
        usage_error("bad fault '%s': the simulator has time=, every=, mtbf= and trace=", fault->text);
    bool names_replacement = target->generation != 0 && target->generation != GENERATION_ANY;
    if (target->host_name[0] || target->spawn || names_replacement || fault->attempts != FAULT_ANY_ATTEMPT)
        usage_error("bad fault '%s': the simulator's targets are ranks and hosts, by number", fault->text);
}

static char *check_traced_target(const struct failure_trace *trace, const char *text)
{
    const struct fault_target *target =
        &container_of(trace, const struct failure_times, trace)->fault->target;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (!*end && fault_range_has(target->range, number))
        return NULL;
    return text_format("'%.40s' is not a %s from %u to %u", text, target->is_host ? "host" : "rank",
                       target->range.first, target->range.end - 1);
}

void fault_plan_create(struct fault_plan *plan, const char *text, const struct conditions *conditions,
                       uint64_t seed)
{
    char reason[FAULT_PROBLEM_BYTES];
    struct fault_bounds bounds = {conditions->size, conditions_host_count(conditions)};
    snprintf(plan->seed, sizeof plan->seed, "%" PRIu64, seed);
    if (!faults_parse(text, plan->seed, bounds, &plan->list, reason))
        usage_error("%s", reason);
    for (int i = 0; i < plan->list.count; i++) {
        const struct fault *fault = &plan->list.faults[i];
        struct failure_times *times = &plan->times[i];
        check_fault(fault);
        *times =
            (struct failure_times){.fault = fault, .index = i, .trace.check_target = check_traced_target};
        char *problem =
            fault->trigger == TRIGGER_TRACE ? failure_trace_read(&times->trace, fault->trace) : NULL;
        if (problem)
            usage_error("%s", problem);
        failure_times_start(times, plan->seed);
        plan->firings[i] = 0;
    }
}

void fault_plan_destroy(struct fault_plan *plan)
{
    for (int i = 0; i < plan->list.count; i++)
        failure_trace_clear(&plan->times[i].trace);
}

bool fault_plan_is_endless(const struct fault_plan *plan)
{
    for (const struct fault *fault = plan->list.faults; fault < plan->list.faults + plan->list.count; fault++)
        if (fault->period && fault->max_firings == UINT64_MAX)
            return true;
    return false;
}

/* -1 if no fault is left. */
static int find_next(const struct fault_plan *plan)
{
    int next = -1;
    for (int i = 0; i < plan->list.count; i++) {
        bool is_left = plan->times[i].due != NEVER && plan->firings[i] < plan->list.faults[i].max_firings;
        if (is_left && (next < 0 || plan->times[i].due < plan->times[next].due))
            next = i;
    }
    return next;
}

int64_t fault_plan_next_time(const struct fault_plan *plan)
{
    int next = find_next(plan);
    return next < 0 ? NEVER : plan->times[next].due;
}

static struct rank_range ranks_of_host(uint32_t host)
{
    uint32_t first = host * world.conditions.host_size, end = first + world.conditions.host_size;
    return (struct rank_range){first, end < world.conditions.size ? end : world.conditions.size};
}

static bool is_running(const struct fault_target *target, uint32_t number)
{
    struct rank_range ranks =
        target->is_host ? ranks_of_host(number) : (struct rank_range){number, number + 1};
    while (ranks.first < ranks.end && world.ranks[ranks.first].condition != RUNNING)
        ranks.first++;
    return ranks.first < ranks.end;
}

/* A rank or a host, or RANK_NONE. */
static uint32_t pick_target(const struct failure_times *times)
{
    const struct fault_target *target = &times->fault->target;
    const char *traced = failure_times_target(times);
    if (traced) {
        uint32_t number = (uint32_t)strtoul(traced, NULL, 10);
        return is_running(target, number) ? number : RANK_NONE;
    }
    uint64_t count = 0;
    for (uint32_t number = target->range.first; number < target->range.end; number++)
        count += is_running(target, number);
    uint64_t wanted = count ? failure_times_pick(times, count) : 0;
    for (uint32_t number = target->range.first; number < target->range.end; number++)
        if (is_running(target, number) && wanted-- == 0)
            return number;
    return RANK_NONE;
}

const struct fault *fault_plan_take(struct fault_plan *plan, struct rank_range *ranks)
{
    int index = find_next(plan);
    struct failure_times *times = &plan->times[index];
    const struct fault *fault = times->fault;
    uint32_t number = pick_target(times);
    failure_times_advance(times);
    if (number == RANK_NONE) {
        *ranks = (struct rank_range){0};
        /* No rank comes back, so a later time would find none either. */
        if (fault->trigger != TRIGGER_TRACE)
            times->due = NEVER;
        return fault;
    }
    plan->firings[index]++;
    if (fault->target.is_host)
        *ranks = ranks_of_host(number);
    else if (fault->action == FAULT_KILL_HOST)
        *ranks = ranks_of_host(number / world.conditions.host_size);
    else
        *ranks = (struct rank_range){number, number + 1};
    return fault;
}
