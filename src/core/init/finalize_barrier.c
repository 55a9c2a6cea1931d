#include "core/init/finalize_barrier.h"

#include "base/settings.h"
#include "base/tracepoint.h"
#include "core/dynamic/connected_worlds.h"
#include "core/engine/engine.h"
#include "core/engine/flush_before_exit.h"
#include "core/engine/library_engine.h"
#include "core/init/ft_events.h"
#include "core/pmi/launch_info.h"
#include "core/progress/wait.h"
#include "core/termination/quit_claim.h"
#include "ft/service/service.h"

#include <stdio.h>
#include <unistd.h>

enum { WARNING_SECONDS = 10 };

static bool is_entered;

bool finalize_barrier_is_entered(void)
{
    return is_entered;
}

bool finalize_barrier_is_passed(void)
{
    return ft_events_finalized;
}

static bool is_over(UNUSED void *subject)
{
    return finalize_barrier_is_passed();
}

/* It names no peer, because only the service thread knows which have yet to enter. */
static void describe(UNUSED void *subject, struct wait_description *description)
{
    wait_description_add(description, (struct wait_node){.kind = WAIT_PEER_CALL});
}

/* A client that has not disconnected from a long-lived server would otherwise seem to hang. */
static void warn_of_other_worlds(UNUSED struct timer *timer)
{
    dprintf(STDERR_FILENO,
            "exeunt: rank %d has waited %d s in MPI_Finalize for connected processes of another world. Call "
            "MPI_Comm_disconnect to finalize without them, or use --finalize world.\n",
            (int)launch_info->self.rank, WARNING_SECONDS);
}

void finalize_barrier_wait(void)
{
    static const struct wait_class class = {.is_over = is_over, .describe = describe};
    if (finalize_barrier_is_passed())
        return;
    bool includes_other_worlds = settings.finalize == FINALIZE_CONNECTED;
    struct timer warning = {.expire = warn_of_other_worlds};
    if (includes_other_worlds && connected_worlds_exist())
        progress_start_timer(library_progress, &warning, WARNING_SECONDS * SECOND);
    is_entered = true;
    engine_begin_finalize(library_engine);
    service_finalize(includes_other_worlds);
    trace_point(POINT_MID_FINALIZE);
    wait_until(library_progress, &class, NULL);
    progress_stop_timer(library_progress, &warning);
    quit_claim_on_finalized();
    /* Another world may go on, and still want what this process has sent. */
    if (connected_worlds_exist())
        flush_to_peers(library_engine, settings.quit_grace);
}
