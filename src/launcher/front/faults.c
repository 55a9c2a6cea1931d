#include "launcher/front/faults.h"

#include "base/clock.h"
#include "base/fault_parser.h"
#include "base/settings.h"
#include "launcher/common/system.h"
#include "launcher/front/console.h"
#include "launcher/front/events.h"

#include <signal.h>
#include <unistd.h>

static struct fault_list list;
static struct {
    ev_timer thaw;
    struct process_id rank;
    bool has_fired;
} states[FAULT_LIMIT];

void faults_prepare(uint32_t world_size)
{
    char problem[FAULT_PROBLEM_BYTES];
    if (!faults_parse(settings.inject, settings.seed, world_size, &list, problem))
        system_fail(STATUS_USAGE, "%s", problem);
}

static void thaw(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    job_tell_hosts((struct wire_message){.type = WIRE_SIGNAL,
                                         .number = SIGCONT,
                                         .rank = *(struct process_id *)timer->data},
                   NULL, 0);
}

static void freeze_self(int64_t duration)
{
    for (uint32_t i = 0; i < job.list.count; i++)
        wire_flush(&job.hosts[i].wire, 100);
    if (duration == NEVER)
        raise(SIGSTOP);
    else
        nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
    ev_now_update(EV_DEFAULT);
}

void faults_hear(const struct rank *rank, int index, const char *payload, size_t bytes)
{
    struct link_fault report;
    if (index < 0 || index >= list.count || states[index].has_fired || bytes != sizeof report)
        return;
    memcpy(&report, payload, sizeof report);
    const struct fault *fault = &list.faults[index];
    states[index].has_fired = true;
    states[index].rank = rank->id;
    events_write_at(report.time, rank, "fault",
                    json_pack("{s:i, s:s, s:o, s:s%}", "number", index + 1, "action",
                              fault_action_name(fault->action), "fault", events_text(fault->text), "where",
                              report.where, strnlen(report.where, sizeof report.where)));
    job_tell_hosts(
        (struct wire_message){
            WIRE_TELL, 0, every_rank_of(rank->id.world), {.type = LINK_FIRED, .value = index}},
        NULL, 0);
    if (fault->action == FAULT_FREEZE && fault->duration != NEVER) {
        timer_arm(&states[index].thaw, thaw, to_seconds(fault->duration));
        states[index].thaw.data = &states[index].rank;
    } else if (fault->action == FAULT_KILL_HOST) {
        wire_send(&rank->host->wire, (struct wire_message){.type = WIRE_DIE}, NULL, 0);
    } else if (fault->action == FAULT_KILL_LAUNCHER) {
        raise(SIGKILL);
    } else if (fault->action == FAULT_FREEZE_LAUNCHER) {
        freeze_self(fault->duration);
    }
}

void faults_report_unfired(void)
{
    for (int i = 0; i < list.count; i++) {
        if (states[i].has_fired)
            continue;
        console_say("the fault '%s' never fired", list.faults[i].text);
        events_write(NULL, "unfired", "{s:i, s:o}", "number", i + 1, "fault",
                     events_text(list.faults[i].text));
    }
}
