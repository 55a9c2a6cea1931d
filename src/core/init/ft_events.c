#include "core/init/ft_events.h"

#include "base/fatal.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/init/wait_report.h"
#include "core/inject/injection.h"
#include "core/pmi/launch_info.h"
#include "core/progress/progress.h"
#include "core/recovery/recovery.h"
#include "core/runtime/error_detail.h"
#include "core/termination/termination.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <errno.h>

bool ft_events_finalized;

struct ft_event {
    struct work_item work;
    struct process_id process;
    enum fate fate;
    uint64_t context;
};

static void post(struct ft_event event)
{
    progress_post(library_progress, &((struct ft_event *)memory_copy(&event, sizeof event))->work);
}

static void end_process(struct work_item *work)
{
    struct ft_event *event = (struct ft_event *)work;
    enum fate fate = event->fate;
    struct process *process = process_get(library_engine, event->process);
    free(event);
    static const enum termination_cause causes[] = {[FATE_CRASHED] = TERMINATION_VANISHED,
                                                    [FATE_SILENT] = TERMINATION_SILENCE,
                                                    [FATE_LEFT] = TERMINATION_IN_SCOPE,
                                                    [FATE_FINALIZED] = TERMINATION_FINALIZED};
    engine_end_process(process, causes[fate]);
    process_release(process);
}

static void hear_ended(struct process_id process, enum fate fate)
{
    if (fate_is_failure(fate) && settings.on_failure == ON_FAILURE_ABORT)
        terminate_by_peer(
            &(struct termination_news){process, fate == FATE_SILENT ? ENDING_BY_SILENCE : ENDING_BY_FAILURE,
                                       fate == FATE_SILENT ? STATUS_SILENCE : EXIT_FAILURE, true},
            HEARD_OF_FAILURE);
    post((struct ft_event){{.run = end_process}, .process = process, .fate = fate});
}

static void hear_core_dump(struct process_id process, int signal)
{
    int status = signal ? STATUS_SIGNAL_BASE + signal : EXIT_FAILURE;
    if (settings.on_failure == ON_FAILURE_ABORT)
        terminate_by_peer(&(struct termination_news){process, ENDING_BY_CORE_DUMP, status, true},
                          HEARD_OF_FAILURE);
}

static void hear_ending(const struct termination_news *ending)
{
    terminate_by_peer(ending, HEARD_BY_GOSSIP);
}

static void revoke_context(struct work_item *work)
{
    recovery_hear_revoke(((struct ft_event *)work)->context);
    free(work);
}

static void hear_revoked(uint64_t context)
{
    post((struct ft_event){{.run = revoke_context}, .context = context});
}

static void note_finalized(UNUSED struct work_item *work)
{
    ft_events_finalized = true;
}

static void hear_finalized(void)
{
    static struct work_item work = {.run = note_finalized};
    progress_post(library_progress, &work);
}

static void accuse(struct process_id process)
{
    home_tell((struct link_message){.type = LINK_ACCUSE, .subject = process}, NULL, 0);
}

static void hear_death(const struct link_message *message)
{
    static const enum fate fates[TERMINATION_CAUSE_COUNT] = {[TERMINATION_SIGNAL] = FATE_CRASHED,
                                                             [TERMINATION_EXIT] = FATE_CRASHED,
                                                             [TERMINATION_SILENCE] = FATE_SILENT,
                                                             [TERMINATION_HOST_LOST] = FATE_SILENT,
                                                             [TERMINATION_FINALIZED] = FATE_FINALIZED};
    enum fate fate = fates[message->cause] ? fates[message->cause] : FATE_LEFT;
    /* Straight to the engine too, which may wait for a process that is no partner yet. */
    if (termination_has_not_begun())
        post((struct ft_event){{.run = end_process}, .process = message->subject, .fate = fate});
    service_report(message->subject, fate);
}

static void hear_end(const struct link_message *message, bool everyone)
{
    static const enum ending_reason reasons[TERMINATION_CAUSE_COUNT] = {
        [TERMINATION_ABORT] = ENDING_BY_ABORT,          [TERMINATION_FATAL_ERROR] = ENDING_BY_ERROR,
        [TERMINATION_SIGNAL] = ENDING_BY_FAILURE,       [TERMINATION_EXIT] = ENDING_BY_FAILURE,
        [TERMINATION_SILENCE] = ENDING_BY_SILENCE,      [TERMINATION_HOST_LOST] = ENDING_BY_SILENCE,
        [TERMINATION_JOB_TIMEOUT] = ENDING_BY_LAUNCHER, [TERMINATION_LAUNCHER_SIGNAL] = ENDING_BY_LAUNCHER};
    terminate_by_peer(
        &(struct termination_news){message->subject, reasons[message->cause], message->value, everyone},
        HEARD_FROM_MPIEXEC);
}

static bool can_exist(struct process_id process)
{
    return process.rank < (process.world == home.welcome.self.world ? home.welcome.size : UINT32_MAX - 1);
}

static void read_link(UNUSED struct task *task)
{
    struct link_message message;
    char payload[2 * MPI_MAX_PORT_NAME];
    for (size_t bytes = sizeof payload;; bytes = sizeof payload) {
        enum link_result result = link_receive(home.link, &message, payload, &bytes);
        if (result == LINK_EMPTY)
            return;
        if (result == LINK_CLOSED && !link_means_closed(errno))
            fatal_exit("cannot read from mpiexec: %s", limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        if (result == LINK_CLOSED)
            terminate_for_lost_launcher();
        if (message.type == LINK_DEATH && !can_exist(message.subject))
            continue;
        if (message.type == LINK_END)
            hear_end(&message, bytes > 0);
        else if (message.type == LINK_DEATH)
            hear_death(&message);
        else if (message.type == LINK_FIRED)
            injection_hear_fired(message.value);
        else if (message.type == LINK_WHICH_CALL)
            wait_report_send();
        else
            dynamic_hear(&message, payload, bytes);
    }
}

int ft_events_start(const struct member *members)
{
    static struct task link_task = {.run = read_link};
    int error = home.link >= 0 ? task_watch(&link_task, home.link) : 0;
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot watch the link to mpiexec: %s",
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    error = service_start(
        &(struct service_setup){.self = home.welcome.self,
                                .key = home.welcome.key,
                                .size = home.welcome.size,
                                .members = members,
                                .failure_timeout = settings.failure_timeout,
                                .rule = home.link >= 0 ? PARTITION_ANCHOR : PARTITION_MAJORITY,
                                .handlers = {hear_ended, hear_ending, hear_revoked, terminate_for_expulsion,
                                             hear_finalized, accuse, hear_core_dump}});
    return error ? error_detail(MPI_ERR_OTHER, "cannot start a thread: %s", thread_explain(error).text)
                 : MPI_SUCCESS;
}

void ft_events_channel_lost(struct process *process)
{
    service_report_broken(process->contact.id);
}
