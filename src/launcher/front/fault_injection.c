#include "launcher/front/fault_injection.h"

#include "base/clock.h"
#include "base/fault_parser.h"
#include "base/settings.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/front/console_output.h"
#include "launcher/front/event_log.h"
#include "launcher/front/fault_order.h"
#include "launcher/front/fault_series.h"
#include "launcher/front/front_state.h"
#include "launcher/policy/policy.h"
#include "launcher/policy/rank_state.h"

#include <signal.h>
#include <unistd.h>
#include <utlist.h>

static struct fault_list list;
static struct fault_state {
    uint64_t report_count;
    unsigned restart_count; /* at its last report */
} states[FAULT_LIMIT];

/* A rank reports a freeze before it stops, so SIGCONT may come too early. It is repeated after this time,
 * until the rank reports that it runs again. */
#define THAW_INTERVAL (200 * MILLISECOND)

static struct frozen_rank {
    ev_timer thaw;
    struct process_id id;
    int index; /* of the fault */
    struct frozen_rank *prev, *next;
} * frozen_ranks;

static void check_host_name(const struct fault *fault, const struct host_list *hosts)
{
    const char *name = fault->target.host_name;
    if (!name[0])
        return;
    int index = host_list_find(hosts, name);
    if (index < 0)
        startup_error(STATUS_USAGE, "bad fault '%.80s': the job has no host '%s'; its first is %s",
                      fault->text, name, hosts->entries[0].name);
    /* A process knows only one name of its host. */
    if (strcasecmp(name, hosts->entries[index].name) != 0)
        startup_error(STATUS_USAGE, "bad fault '%.80s': the job's name for '%s' is %s", fault->text, name,
                      hosts->entries[index].name);
}

void fault_injection_prepare(uint32_t world_size, const struct host_list *hosts)
{
    char problem[FAULT_PROBLEM_BYTES];
    if (!faults_parse(settings.inject, settings.seed, (struct fault_bounds){world_size, hosts->count}, &list,
                      problem))
        startup_error(STATUS_USAGE, "%s", problem);
    if (!list.count)
        return;
    for (int i = 0; i < list.count; i++)
        check_host_name(&list.faults[i], hosts);
    fault_series_prepare(&list, hosts);
    char *bounds = text_format("%u %u", world_size, hosts->count);
    setenv(FAULT_BOUNDS_VARIABLE, bounds, true);
    free(bounds);
}

static void forget_freeze(struct frozen_rank *frozen)
{
    ev_timer_stop(EV_DEFAULT, &frozen->thaw);
    DL_DELETE(frozen_ranks, frozen);
    free(frozen);
}

static void thaw(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct frozen_rank *frozen = container_of(timer, struct frozen_rank, thaw);
    const struct rank *rank = job_find_rank(&front.job, frozen->id);
    if (!rank || rank_is_gone(rank)) {
        forget_freeze(frozen);
        return;
    }
    front_send_to_all_agents(
        (struct agent_message){.type = AGENT_SIGNAL, .number = SIGCONT, .rank = frozen->id});
    timer_arm(&frozen->thaw, thaw, to_seconds(THAW_INTERVAL));
}

static void on_thawed(const struct rank *rank, int index)
{
    for (struct frozen_rank *frozen = frozen_ranks; frozen; frozen = frozen->next) {
        if (frozen->index == index && process_id_equal(frozen->id, rank->id)) {
            forget_freeze(frozen);
            return;
        }
    }
}

static void freeze_self(int64_t duration)
{
    front_flush_to_agents();
    if (duration == NEVER)
        raise(SIGSTOP);
    else
        nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
    ev_now_update(EV_DEFAULT);
}

static void carry_out(const struct fault *fault, const struct rank *rank)
{
    if (fault->action == FAULT_FREEZE && fault->duration != NEVER) {
        struct frozen_rank *frozen = memory_zeroed(1, sizeof *frozen);
        frozen->id = rank->id;
        frozen->index = (int)(fault - list.faults);
        DL_APPEND(frozen_ranks, frozen);
        timer_arm(&frozen->thaw, thaw, to_seconds(fault->duration));
    } else if (fault->action == FAULT_KILL_HOST) {
        job_send_to_host(&front.job, rank->host, (struct agent_message){.type = AGENT_CRASH}, NULL, 0);
    } else if (fault->action == FAULT_KILL_LAUNCHER) {
        raise(SIGKILL);
    } else if (fault->action == FAULT_FREEZE_LAUNCHER) {
        freeze_self(fault->duration);
    }
}

void fault_injection_on_fired(const struct rank *rank, int index, const char *payload, size_t bytes)
{
    struct link_fault report;
    if (index < 0 || index >= list.count || bytes != sizeof report)
        return;
    memcpy(&report, payload, sizeof report);
    report.where[sizeof report.where - 1] = '\0';
    if (!report.where[0]) {
        on_thawed(rank, index);
        return;
    }
    const struct fault *fault = &list.faults[index];
    struct fault_state *state = &states[index];
    bool is_first_of_attempt = !state->report_count || state->restart_count != front.job.restart.count;
    /* Several processes of a host may reach the trigger of what is done once for the whole host. */
    if (fault->target.is_host && !fault_spreads(fault) && !fault_repeats(fault) && !is_first_of_attempt)
        return;
    state->report_count++;
    state->restart_count = front.job.restart.count;
    event_log_write_at(report.time, rank, "fault",
                       json_pack("{s:i, s:s, s:o, s:o, s:s, s:b}", "number", index + 1, "action",
                                 fault_action_name(fault->action), "fault", event_log_text(fault->text),
                                 "where", event_log_text(report.where), "host", rank->host->entry->name,
                                 "whole_host", fault->target.is_host || fault->action == FAULT_KILL_HOST));
    if (!fault_is_series(fault))
        policy_on_fault_fired(&front.job, index);
    if (fault_spreads(fault) && !fault_repeats(fault) && is_first_of_attempt)
        fault_order_send_to_host(index, rank->host, rank);
    /* Later firings are news only to those whose messages they stop, and to processes that are new. */
    if (is_first_of_attempt || fault_separates(fault) || fault_outlasts_processes(fault))
        fault_order_announce(index, rank, report.host, !fault_is_series(fault));
    carry_out(fault, rank);
}

void fault_injection_report_unfired(void)
{
    fault_series_report_missed();
    for (int i = 0; i < list.count; i++) {
        if (states[i].report_count)
            continue;
        console_print("the fault '%s' never fired", list.faults[i].text);
        event_log_write(NULL, "unfired", "{s:i, s:o}", "number", i + 1, "fault",
                        event_log_text(list.faults[i].text));
    }
}
