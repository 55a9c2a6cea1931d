#include "core/termination/quit_claim.h"

#include "base/clock.h"
#include "base/settings.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/pmi/pmi.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/termination/quit.h"
#include "core/termination/role.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <signal.h>
#include <stdatomic.h>

/* The one claim in which this process takes part. Its first caller makes it. */
static struct {
    uint64_t context;
    struct process_span *members; /* NULL until there is a claim */
    size_t span_count;
    _Atomic bool has_won;
} claim;

static THREAD_LOCAL bool is_first_caller;
static bool is_after_finalize;

static bool has_won(UNUSED void *subject)
{
    return claim.has_won;
}

static bool is_never_over(UNUSED void *subject)
{
    return false;
}

static void describe_first_caller(UNUSED void *subject, struct wait_description *description)
{
    struct process_id holder = service_claim_holder();
    wait_description_add(description,
                         (struct wait_node){.kind = holder.world ? WAIT_PEER_CALL : WAIT_PEER_REPLY,
                                            .peer = holder,
                                            .context = claim.context});
}

static void describe_later_caller(UNUSED void *subject, struct wait_description *description)
{
    wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD, .context = claim.context});
}

static void begin(const struct comm *comm)
{
    claim.context = comm->id;
    member_list_add_spans(&comm->group->members, &claim.members, &claim.span_count);
    if (comm->inter)
        member_list_add_spans(&comm->peers->members, &claim.members, &claim.span_count);
    service_claim(claim.context, claim.members, claim.span_count);
}

int quit_claim(struct comm *comm)
{
    static const struct wait_class first = {.is_over = has_won, .describe = describe_first_caller};
    static const struct wait_class later = {.is_over = is_never_over, .describe = describe_later_caller};
    /* Two winners that waited for each other's claims would never quit. */
    if (is_first_caller && claim.has_won && comm->id != claim.context)
        return error_detail(MPI_ERR_OTHER, "this process has won the claim of another communicator already");
    if (is_first_caller && claim.has_won)
        return MPI_SUCCESS;
    if (global_lock_has_stopped_others()) {
        global_lock_park_if_stopped(); /* only the quitting thread itself gets the error */
        return error_detail(MPI_ERR_OTHER, "this process has called MPIX_Quit already");
    }
    /* Nobody is told of an exit any more, so a claimant could wait for ever for an arbiter that is gone. */
    if (is_after_finalize)
        return error_detail(MPI_ERR_OTHER,
                            "a quit cannot be claimed in a session that began after MPI_Finalize");
    if (claim.members)
        wait_until(library_progress, &later, NULL);
    is_first_caller = true;
    begin(comm);
    wait_until(library_progress, &first, NULL);
    /* The process may have begun to terminate meanwhile. */
    if (!quit_become_winner())
        wait_until(library_progress, &later, NULL);
    return MPI_SUCCESS;
}

int quit_claim_check_finalize(void)
{
    if (!role_is_winner())
        return MPI_SUCCESS;
    return error_detail(
        MPI_ERR_OTHER, "this process has won MPIX_Quit_claim, so it must call MPIX_Quit, for which the other "
                       "callers wait");
}

void quit_claim_on_finalized(void)
{
    is_after_finalize = true;
}

static void set_won(UNUSED struct work_item *work)
{
    claim.has_won = true;
}

void quit_claim_on_won(void)
{
    static struct work_item work = {.run = set_won};
    progress_post(library_progress, &work);
}

static void fence_peers(UNUSED struct work_item *work)
{
    /* A quitter does so itself, once its last messages are out. */
    if (role_is_winner())
        engine_fence_all_peers(library_engine);
}

static void on_grace_passed(UNUSED struct task *task)
{
    if (!role_is_winner())
        return;
    pmi_explain("has won MPIX_Quit_claim, and has not called MPIX_Quit within its grace");
    raise(SIGKILL);
}

void quit_claim_on_spared(void)
{
    static struct work_item fence = {.run = fence_peers};
    static struct task watchdog = {.run = on_grace_passed};
    static bool was_spared;
    if (!role_is_winner())
        return;
    /* Each time, since the launcher's order to terminate may come after the gossip. */
    pmi_report_spared();
    if (was_spared)
        return;
    was_spared = true;
    /* The control plane reports no more terminations, so a call that needs a peer would wait for ever. */
    progress_post(library_progress, &fence);
    if (!pmi_features()->enforces_quit_grace)
        task_schedule(&watchdog, clock_now() + settings.quit_grace);
}

const struct process_span *quit_claim_members(size_t *count)
{
    *count = claim.has_won ? claim.span_count : 0;
    return claim.has_won ? claim.members : NULL;
}
