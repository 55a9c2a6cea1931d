#include "core/init/engine_startup.h"

#include "base/clock.h"
#include "base/processor_count.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/coll/coll_state.h"
#include "core/constructor/hardware_locality.h"
#include "core/deterministic/scheduled_rank.h"
#include "core/engine/engine.h"
#include "core/engine/frame_dispatch.h"
#include "core/engine/library_engine.h"
#include "core/group/group.h"
#include "core/init/exit_flush.h"
#include "core/init/fabric_choice.h"
#include "core/init/ft_events.h"
#include "core/inject/faulty_transport.h"
#include "core/pmi/launch_info.h"
#include "core/progress/processor_balance.h"
#include "core/progress/progress_thread.h"
#include "core/runtime/error_detail.h"
#include "transport/ofi/ofi_transport.h"
#include "transport/scheduled/scheduled_transport.h"
#include "transport/shm/shm_transport.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* How many failure timeouts a connection may stall. That is longer than the verdict on a partition takes, and
 * than TCP pauses after a cut that is no failure. */
enum { STALL_FAILURE_TIMEOUTS = 4 };

/* Of the processors that the ranks of this host share. A rank that was bound sees only its own in its mask.
 */
static long count_processors(void)
{
    long allowed = launch_info->may_be_bound ? 0 : processor_count_allowed();
    return allowed ? allowed : sysconf(_SC_NPROCESSORS_ONLN);
}

/* Reading the topology takes milliseconds, so only a rank does it whose collectives may use the answer. */
static uint32_t find_locality(void)
{
    int fan_in = settings.collectives.slot_fan_in;
    bool may_have_tree = fan_in > 1 && launch_info->local_size > (uint32_t)fan_in;
    return may_have_tree && processor_count_allowed() < sysconf(_SC_NPROCESSORS_ONLN)
               ? hardware_own_locality()
               : 0;
}

int engine_startup_open(void)
{
    struct engine_setup setup = {.self = {.id = launch_info->self,
                                          .key = launch_info->key,
                                          .host = launch_info->host,
                                          .oversubscribed = launch_info->local_size > count_processors()},
                                 .world_size = launch_info->size,
                                 .clock = &system_clock,
                                 .random_source = &system_random_source,
                                 .channel_lost = ft_events_channel_lost,
                                 .channel_silent = ft_events_channel_silent};
    setup.self.collective_digest = coll_digest();
    setup.self.locality = setup.self.oversubscribed ? 0 : find_locality();
    int error = engine_open(library_engine, &setup);
    if (setup.self.oversubscribed && !settings.deterministic)
        library_progress->ranks_to_balance = launch_info->local_size;
    return error ? error : progress_thread_start(library_progress);
}

static int add_shared_memory(const struct transport_setup *setup)
{
    char reason[TRANSPORT_PROBLEM_BYTES];
    struct transport *transport = shm_transport_open(setup, launch_info->local_size, reason);
    if (!transport)
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    engine_add_transport(library_engine, faulty_transport_wrap(transport));
    return MPI_SUCCESS;
}

static int add_fabric(struct transport_setup *setup)
{
    int error = fabric_choice_make(setup, &library_engine->self->contact);
    if (error)
        return error;
    char reason[TRANSPORT_PROBLEM_BYTES];
    struct transport *transport = ofi_transport_open(setup, &library_engine->self->contact.fabric, reason);
    if (!transport)
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    engine_add_transport(library_engine, faulty_transport_wrap(transport));
    exit_flush_enable();
    return MPI_SUCCESS;
}

static int add_scheduled_transport(const struct transport_setup *setup, bool is_within_host)
{
    struct transport *transport = scheduled_transport_open(setup, is_within_host);
    if (!transport)
        return error_detail(MPI_ERR_OTHER, "cannot create an eventfd: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    engine_add_transport(library_engine, faulty_transport_wrap(transport));
    return MPI_SUCCESS;
}

static int add_scheduled_transports(const struct transport_setup *setup)
{
    scheduled_rank_adapt_engine();
    int error = add_scheduled_transport(setup, true);
    return error || !launch_info->may_span_hosts ? error : add_scheduled_transport(setup, false);
}

int engine_startup_add_transports(void)
{
    struct transport_setup setup = {
        .self = launch_info->self,
        .key = launch_info->key,
        .host = launch_info->host,
        .events = faulty_transport_events(&frame_dispatch_events),
        .listen_address = launch_info->listen_address,
        .launcher_pid = launch_info->launcher_pid,
        .oversubscribed = library_engine->self->contact.oversubscribed,
        .timeout = settings.failure_timeout == NEVER ? 0 : STALL_FAILURE_TIMEOUTS * settings.failure_timeout};
    if (scheduled_rank_is_attached())
        return add_scheduled_transports(&setup);
    /* A job on one host that names an interface may be connected to by jobs on others. */
    bool needs_network = launch_info->may_span_hosts || settings.interface[0] != '\0';
    int error = MPI_SUCCESS;
    if (settings.transport == TRANSPORT_AUTO)
        error = add_shared_memory(&setup);
    if (error)
        return error;
    if (settings.transport == TRANSPORT_OFI || needs_network)
        return add_fabric(&setup);
    fabric_choice_report_none();
    return MPI_SUCCESS;
}

static uint32_t find_rank_on_host(void)
{
    int own_rank = (int)launch_info->self.rank;
    /* The virtual hosts of a machine share its processors. */
    if (launch_info->local_size == launch_info->size)
        return (uint32_t)own_rank;
    struct group *world = group_create_world(launch_info->self.world, (int)launch_info->size);
    int lower_ranks = 0;
    for (int rank = 0, run = 0; rank < own_rank; rank += run) {
        uint64_t host;
        run = group_host_run(world, rank, &host);
        if (host == launch_info->host)
            lower_ranks += MIN(run, own_rank - rank);
    }
    group_release(world);
    return (uint32_t)lower_ranks;
}

int engine_startup_assign_processor(void)
{
    /* A rank that is bound to some of the processors does not know which ranks share those. */
    if (!library_progress->ranks_to_balance || processor_count_allowed() != count_processors())
        return MPI_SUCCESS;
    int processor = processor_balance_assign(find_rank_on_host(), launch_info->local_size);
    library_progress->assigned_processor = processor;
    library_progress->has_assigned_processor = processor != BALANCE_NO_PROCESSOR;
    return MPI_SUCCESS;
}
