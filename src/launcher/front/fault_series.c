#include "launcher/front/fault_series.h"

#include "launcher/common/failure_model.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/front/console_output.h"
#include "launcher/front/event_log.h"
#include "launcher/front/fault_order.h"
#include "launcher/policy/address_exchange.h"
#include "launcher/policy/policy.h"
#include "launcher/policy/rank_lineage.h"

#include <uthash.h>

struct series {
    struct failure_times times; /* after `origin`. Its fault is NULL if that of this index is no series */
    ev_timer timer;
    uint64_t fired;  /* how many of its times had a target */
    uint64_t missed; /* those without, in the attempts that it is for */
};

static struct series all_series[FAULT_LIMIT];
static const struct host_list *job_hosts;
static int64_t origin;

/* The processes that a series has ordered to fail. The news of that may come after its next time. */
static struct victim {
    struct process_id id;
    UT_hash_handle hh;
} * victims;

/* Targets */

static bool is_running(const struct rank *rank)
{
    const struct victim *victim = NULL;
    HASH_FIND(hh, victims, &rank->id, sizeof rank->id, victim);
    return !victim && fault_order_can_reach(rank);
}

static void add_victim(const struct rank *rank)
{
    struct victim *victim = memory_zeroed(1, sizeof *victim);
    victim->id = rank->id;
    HASH_ADD(hh, victims, id, sizeof victim->id, victim);
}

static void note_victims(const struct fault *fault, const struct rank *target)
{
    bool is_fatal = fault->action == FAULT_KILL || fault->action == FAULT_EXIT ||
                    fault->action == FAULT_KILL_HOST ||
                    (fault->action == FAULT_FREEZE && fault->duration == NEVER);
    if (!is_fatal)
        return;
    if (!fault->target.is_host && fault->action != FAULT_KILL_HOST) {
        add_victim(target);
        return;
    }
    for (const struct world *world = front.job.worlds; world; world = world->hh.next)
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++)
            if (rank->host == target->host && is_running(rank))
                add_victim(rank);
}

/* Narrows the target to the rank or host that a line of a trace names. False if it is none of the fault's. */
static bool narrow_target(struct fault_target *target, const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (*end)
        number = target->is_host ? host_list_find(job_hosts, text) : -1;
    bool is_allowed = target->host_name[0] ? number == host_list_find(job_hosts, target->host_name)
                                           : number >= 0 && fault_range_has(target->range, (uint64_t)number);
    target->range = (struct fault_range){(uint32_t)number, (uint32_t)number + 1};
    return is_allowed;
}

static char *check_traced_target(const struct failure_trace *trace, const char *text)
{
    struct fault_target target = container_of(trace, const struct series, times.trace)->times.fault->target;
    if (narrow_target(&target, text))
        return NULL;
    const char *key = target.is_host ? "host" : "rank";
    return text_format("'%.40s' is no %s that the fault's %s= allows", text, key, key);
}

/* Numbers the processes that the target may be, one for each host if it is a host. Returns their count, and
 * in `*found` the one with the number `wanted`. */
static uint64_t list_candidates(const struct fault_target *target, uint64_t wanted, const struct rank **found)
{
    uint64_t count = 0;
    bool *is_host_listed = memory_zeroed(front.job.host_count, sizeof *is_host_listed);
    for (const struct world *world = front.job.worlds; world; world = world->hh.next) {
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
            struct fault_candidate candidate = {rank_lineage(rank), rank->host->index,
                                                rank->host->entry->name};
            if (!is_running(rank) || !fault_target_matches(target, &candidate) ||
                (target->is_host && is_host_listed[rank->host->index]))
                continue;
            is_host_listed[rank->host->index] = true;
            if (count++ == wanted)
                *found = rank;
        }
    }
    free(is_host_listed);
    return count;
}

/* NULL if none is running. */
static const struct rank *pick_target(const struct series *series)
{
    struct fault_target target = series->times.fault->target;
    const char *traced = failure_times_target(&series->times);
    if (traced)
        narrow_target(&target, traced);
    const struct rank *rank = NULL;
    uint64_t count = list_candidates(&target, 0, &rank);
    if (count > 1)
        list_candidates(&target, failure_times_pick(&series->times, count), &rank);
    return rank;
}

/* Times */

static void fire(struct series *series)
{
    const struct fault *fault = series->times.fault;
    if (fault->attempts == FAULT_ONE_ATTEMPT && fault->restart_count != front.job.restart.count)
        return;
    const struct rank *rank = pick_target(series);
    if (!rank) {
        series->missed++;
        event_log_write(NULL, "missed", "{s:i, s:o}", "number", series->times.index + 1, "fault",
                        event_log_text(fault->text));
        return;
    }
    series->fired++;
    note_victims(fault, rank);
    if (fault_spreads(fault))
        fault_order_send_to_host(series->times.index, rank->host, NULL);
    else
        fault_order_send(series->times.index, rank);
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events);

static void arm(struct series *series)
{
    if (series->times.due != NEVER && series->fired < series->times.fault->max_firings) {
        timer_arm(&series->timer, on_due, to_seconds(origin + series->times.due - clock_now()));
        return;
    }
    policy_on_fault_fired(&front.job, series->times.index);
    fault_order_announce(series->times.index, NULL, 0, true);
}

static void on_due(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct series *series = container_of(timer, struct series, timer);
    /* The ranks have nothing more to survive. */
    if (front.job.stage != JOB_RUNNING || job_is_canceled(&front.job))
        return;
    fire(series);
    failure_times_advance(&series->times);
    arm(series);
}

static bool is_random(const struct fault *fault)
{
    return fault->trigger == TRIGGER_MTBF ||
           (fault->trigger == TRIGGER_PERIOD && fault->target.range.end - fault->target.range.first > 1);
}

/* Runs before each wait of the loop. */
static void start_once_initialized(struct ev_loop *loop, ev_prepare *watcher, UNUSED int events)
{
    if (!front.job.worlds || !address_exchange_is_complete(front.job.worlds))
        return;
    ev_prepare_stop(loop, watcher);
    origin = clock_now();
    bool uses_seed = false;
    for (struct series *series = all_series; series < all_series + FAULT_LIMIT; series++) {
        if (!series->times.fault)
            continue;
        arm(series);
        uses_seed |= is_random(series->times.fault);
        for (size_t i = 0; i < series->times.trace.count; i++)
            uses_seed |= !series->times.trace.failures[i].target;
    }
    if (uses_seed)
        console_print("the random faults are those of --seed %s", settings.seed);
}

void fault_series_prepare(const struct fault_list *list, const struct host_list *hosts)
{
    job_hosts = hosts;
    for (int i = 0; i < list->count; i++) {
        const struct fault *fault = &list->faults[i];
        if (!fault_is_series(fault))
            continue;
        struct failure_times *times = &all_series[i].times;
        *times =
            (struct failure_times){.fault = fault, .index = i, .trace.check_target = check_traced_target};
        char *problem =
            fault->trigger == TRIGGER_TRACE ? failure_trace_read(&times->trace, fault->trace) : NULL;
        if (problem)
            startup_error(STATUS_USAGE, "%s", problem);
        failure_times_start(times, settings.seed);
    }
}

void fault_series_start(void)
{
    static ev_prepare watcher;
    ev_prepare_init(&watcher, start_once_initialized);
    for (int i = 0; i < FAULT_LIMIT; i++)
        if (all_series[i].times.fault)
            ev_prepare_start(EV_DEFAULT, &watcher);
}

void fault_series_report_missed(void)
{
    for (const struct series *series = all_series; series < all_series + FAULT_LIMIT; series++)
        if (series->missed)
            console_print("the fault '%s' found no running target at %llu of its times",
                          series->times.fault->text, (unsigned long long)series->missed);
}
