#include "launcher/front/fault_injection.h"

#include "base/clock.h"
#include "base/fault_parser.h"
#include "base/settings.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/front/console_output.h"
#include "launcher/front/event_log.h"
#include "launcher/front/front_state.h"
#include "launcher/policy/policy.h"

#include <signal.h>
#include <unistd.h>

static struct fault_list list;
static struct {
    ev_timer thaw;
    struct process_id rank;
    bool has_fired;
} states[FAULT_LIMIT];

void fault_injection_prepare(uint32_t world_size)
{
    char problem[FAULT_PROBLEM_BYTES];
    if (!faults_parse(settings.inject, settings.seed, world_size, &list, problem))
        startup_error(STATUS_USAGE, "%s", problem);
}

static void thaw(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    const struct process_id *rank = timer->data;
    front_send_to_all_agents((struct agent_message){.type = AGENT_SIGNAL, .number = SIGCONT, .rank = *rank});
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

void fault_injection_on_fired(const struct rank *rank, int index, const char *payload, size_t bytes)
{
    struct link_fault report;
    if (index < 0 || index >= list.count || bytes != sizeof report)
        return;
    const struct fault *fault = &list.faults[index];
    if (states[index].has_fired && fault->attempts != FAULT_EVERY_ATTEMPT)
        return;
    memcpy(&report, payload, sizeof report);
    report.where[sizeof report.where - 1] = '\0';
    states[index].has_fired = true;
    states[index].rank = rank->id;
    policy_on_fault_fired(&front.job, index);
    event_log_write_at(report.time, rank, "fault",
                       json_pack("{s:i, s:s, s:o, s:o, s:s}", "number", index + 1, "action",
                                 fault_action_name(fault->action), "fault", event_log_text(fault->text),
                                 "where", event_log_text(report.where), "host", rank->host->entry->name));
    front_send_to_all_agents((struct agent_message){.type = AGENT_TO_RANK,
                                                    .rank = every_rank_of(rank->id.world),
                                                    .link = {.type = LINK_FIRED, .value = index}});
    if (fault->action == FAULT_FREEZE && fault->duration != NEVER) {
        timer_arm(&states[index].thaw, thaw, to_seconds(fault->duration));
        states[index].thaw.data = &states[index].rank;
    } else if (fault->action == FAULT_KILL_HOST) {
        message_stream_send(&front.agents[rank->host->index].stream,
                            (struct agent_message){.type = AGENT_CRASH}, NULL, 0);
    } else if (fault->action == FAULT_KILL_LAUNCHER) {
        raise(SIGKILL);
    } else if (fault->action == FAULT_FREEZE_LAUNCHER) {
        freeze_self(fault->duration);
    }
}

void fault_injection_report_unfired(void)
{
    for (int i = 0; i < list.count; i++) {
        if (states[i].has_fired)
            continue;
        console_print("the fault '%s' never fired", list.faults[i].text);
        event_log_write(NULL, "unfired", "{s:i, s:o}", "number", i + 1, "fault",
                        event_log_text(list.faults[i].text));
    }
}
