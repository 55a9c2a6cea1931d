#include "core/init/ft_events.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/init/blocked_reporter.h"
#include "core/init/wait_report.h"
#include "core/inject/injection.h"
#include "core/pmi/pmi.h"
#include "core/pmi/world_addresses.h"
#include "core/progress/progress.h"
#include "core/recovery/recovery.h"
#include "core/runtime/error_detail.h"
#include "core/termination/quit_claim.h"
#include "core/termination/role.h"
#include "core/termination/termination.h"
#include "core/termination/warning.h"
#include "ft/service/service.h"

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

static void terminate_process(struct work_item *work)
{
    struct ft_event *event = (struct ft_event *)work;
    enum termination_cause cause = event->cause;
    struct process *process = process_get(library_engine, event->process);
    free(event);
    engine_mark_terminated(process, cause);
    process_release(process);
}

static void post_termination(struct process_id process, enum termination_cause cause)
{
    post((struct ft_event){.work.run = terminate_process, .process = process, .cause = cause});
}

static void terminate_unless_protected(const struct termination *termination, bool everyone,
                                       enum termination_source source)
{
    terminate_by_peer(termination, everyone, source);
    quit_claim_on_spared();
}

static void on_terminated(struct process_id process, enum termination_cause cause)
{
    if (termination_is_failure(cause) && settings.on_failure != ON_FAILURE_CONTINUE) {
        /* Only the parent of a process that has crashed knows its signal or status. */
        int status = termination_needs_fence(cause) ? STATUS_SILENCE : EXIT_FAILURE;
        struct termination failure = {.origin = process, .cause = cause, .status = status};
        terminate_unless_protected(&failure, true, SOURCE_FAILURE_POLICY);
    }
    post_termination(process, cause);
}

static void on_core_dump(struct process_id process, int signal)
{
    int status = termination_exit_status(TERMINATION_CORE_DUMP, signal);
    if (settings.on_failure != ON_FAILURE_CONTINUE)
        terminate_unless_protected(
            &(struct termination){.origin = process, .cause = TERMINATION_CORE_DUMP, .status = status}, true,
            SOURCE_FAILURE_POLICY);
}

static void on_gossip_termination(const struct termination *termination, bool everyone)
{
    terminate_unless_protected(termination, everyone, SOURCE_GOSSIP);
}

static void revoke_context(struct work_item *work)
{
    revocation_apply(((struct ft_event *)work)->context);
    free(work);
}

static void on_revoked(uint64_t context)
{
    post((struct ft_event){{.run = revoke_context}, .context = context});
}

static void set_finalized(UNUSED struct work_item *work)
{
    ft_events_finalized = true;
}

static void on_finalized(void)
{
    static struct work_item work = {.run = set_finalized};
    progress_post(library_progress, &work);
}

static void note_polling(struct work_item *work)
{
    const struct process *process = process_find(library_engine, ((struct ft_event *)work)->process);
    if (process)
        engine_note_polling(process);
    free(work);
}

/* That a work item runs shows that this process is polling. So is the one that asks. */
static void answer_polling_query(struct work_item *work)
{
    service_send_polling(((struct ft_event *)work)->process, POLLING_ANSWER);
    note_polling(work);
}

static void on_polling(struct process_id process, enum polling_step step)
{
    post((struct ft_event){.work.run = step == POLLING_QUERY ? answer_polling_query : note_polling,
                           .process = process});
}

static void on_launcher_death_report(const struct termination *death)
{
    /* The ranks of a spawn that failed are gone for no cause of their own. */
    enum termination_cause cause = death->cause == TERMINATION_NONE ? TERMINATION_IN_SCOPE : death->cause;
    /* The node comes first, so that a revocation which the death causes is gossiped after the death. */
    service_report(death->origin, cause);
    /* It passes on only the terminations of this world and of partners. But MPI_Comm_spawn may be waiting for
     * a child that is no partner yet, so the engine is notified directly too. It ignores a repeat. */
    if (role_is_not_terminating())
        post_termination(death->origin, cause);
}

static void on_launcher_termination(const struct termination *termination, bool everyone)
{
    terminate_unless_protected(termination, everyone, SOURCE_LAUNCHER);
}

int ft_events_start(void)
{
    int error = pmi_listen(&(struct pmi_handlers){.on_terminate = on_launcher_termination,
                                                  .on_death = on_launcher_death_report,
                                                  .on_revocation = service_report_revocation,
                                                  .on_fault_news = injection_on_news,
                                                  .on_call_query = wait_report_send,
                                                  .on_warning = warning_set,
                                                  .on_blocked_query = blocked_reporter_on_query,
                                                  .on_launcher_lost = terminate_for_lost_launcher});
    if (error)
        return error;
    error = service_start(&(struct service_setup){
        .self = launch_info->self,
        .key = launch_info->key,
        .size = launch_info->size,
        .member_of = world_member_of,
        .host_of = world_host_of,
        .failure_timeout = settings.failure_timeout,
        .rule = pmi_features()->settles_partitions ? PARTITION_ANCHOR : PARTITION_MAJORITY,
        .handlers = {.terminated = on_terminated,
                     .must_terminate = on_gossip_termination,
                     .revoked = on_revoked,
                     .expelled = terminate_for_expulsion,
                     .finalized = on_finalized,
                     .claim_won = quit_claim_on_won,
                     .accuse = pmi_accuse,
                     .resumed = pmi_report_resumed,
                     .polling = on_polling,
                     .dumping_core = on_core_dump}});
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot start a thread: %s", thread_explain(error).text);
    blocked_reporter_start();
    return MPI_SUCCESS;
}

void ft_events_channel_lost(struct process *process)
{
    service_report_broken(process->contact.id);
}

void ft_events_channel_silent(struct process *process)
{
    service_send_polling(process->contact.id, POLLING_QUERY);
}
