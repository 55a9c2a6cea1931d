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
    enum termination_cause cause;
    uint64_t context;
};

static void post(struct ft_event event)
{
    progress_post(library_progress, &((struct ft_event *)memory_copy(&event, sizeof event))->work);
}

static void end_process(struct work_item *work)
{
    struct ft_event *event = (struct ft_event *)work;
    enum termination_cause cause = event->cause;
    struct process *process = process_get(library_engine, event->process);
    free(event);
    engine_end_process(process, cause);
    process_release(process);
}

static void hear_ended(struct process_id process, enum termination_cause cause)
{
    if (termination_is_failure(cause) && settings.on_failure == ON_FAILURE_ABORT)
        terminate_by_peer(
            &(struct termination){process, cause,
                                  termination_needs_fence(cause) ? STATUS_SILENCE : EXIT_FAILURE},
            true, SOURCE_FAILURE_POLICY);
    post((struct ft_event){{.run = end_process}, .process = process, .cause = cause});
}

static void hear_core_dump(struct process_id process, int signal)
{
    int status = termination_exit_status(TERMINATION_CORE_DUMP, signal);
    if (settings.on_failure == ON_FAILURE_ABORT)
        terminate_by_peer(&(struct termination){process, TERMINATION_CORE_DUMP, status}, true,
                          SOURCE_FAILURE_POLICY);
}

static void hear_ending(const struct termination *ending, bool everyone)
{
    terminate_by_peer(ending, everyone, SOURCE_GOSSIP);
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
    /* The ranks of a spawn that failed are gone for no cause of their own. */
    enum termination_cause cause = message->cause == TERMINATION_NONE ? TERMINATION_IN_SCOPE : message->cause;
    /* Straight to the engine too, which may wait for a process that is no partner yet. */
    if (termination_has_not_begun())
        post((struct ft_event){{.run = end_process}, .process = message->subject, .cause = cause});
    service_report(message->subject, cause);
}

static void hear_end(const struct link_message *message, bool everyone)
{
    terminate_by_peer(&(struct termination){message->subject, message->cause, message->value}, everyone,
                      SOURCE_LAUNCHER);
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
