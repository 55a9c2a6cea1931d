#include "core/init/startup.h"

#include "base/cleanup_journal.h"
#include "base/compiler.h"
#include "base/descriptor_limit.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "base/standard_descriptors.h"
#include "core/deterministic/scheduled_rank.h"
#include "core/engine/library_engine.h"
#include "core/environment/info_env.h"
#include "core/init/address_exchange.h"
#include "core/init/engine_startup.h"
#include "core/init/exit_handler.h"
#include "core/init/ft_events.h"
#include "core/init/register_subsystems.h"
#include "core/inject/injection.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/termination/quit.h"
#include "core/termination/role.h"
#include "core/termination/signal_termination.h"
#include "core/termination/warning.h"
#include "ft/service/service.h"

#include <errno.h>
#include <sodium.h>

static int load_settings(void)
{
    char reason[SETTINGS_PROBLEM_BYTES];
    return settings_load(reason) ? MPI_SUCCESS : error_detail(MPI_ERR_OTHER, "%s", reason);
}

static int prepare_process(void)
{
    warning_catch_signals();
    int error = standard_descriptors_reserve();
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot open /dev/null in place of a closed standard stream: %s",
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    if (sodium_init() < 0)
        return error_detail(MPI_ERR_OTHER, "cannot initialize libsodium");
    descriptor_prepare();
    return MPI_SUCCESS;
}

/* No error, so that one environment serves with and without mpiexec. */
static int warn_if_never_restarted(void)
{
    bool speaks_for_job =
        launch_info->self.rank == 0 && !launch_info->parent_port && !launch_info->is_run_by_a_rank;
    if (settings.on_failure == ON_FAILURE_RESTART && !pmi_features()->restarts_job && speaks_for_job)
        pmi_print("EXEUNT_ON_FAILURE=restart needs mpiexec, so a failure ends this job");
    return MPI_SUCCESS;
}

static int open_control_socket(void)
{
    const char *address = launch_info->listen_address;
    bool is_alone = launch_info->size == 1;
    int error = service_open(address, launch_info->host, is_alone, &library_engine->self->member);
    if (error == EADDRNOTAVAIL)
        return error_detail(MPI_ERR_OTHER, "cannot listen on %s: no interface that is up has this address",
                            address);
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot listen on %s: %s", address,
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    return MPI_SUCCESS;
}

static int connect_chapters(void)
{
    library_connect_chapters();
    return MPI_SUCCESS;
}

static int enter_job(void)
{
    role_enable();
    quit_watch_exit();
    journal_join(settings.journal_dir, launch_info->job);
    signal_termination_on_initialized();
    exit_handler_register();
    info_env_describe_launch(0, NULL);
    trace_event((struct event){.kind = EVENT_INITIALIZED});
    injection_start();
    return MPI_SUCCESS;
}

/* Each needs those before it, and returns an explained error. */
static int (*const steps[])(void) = {
    scheduled_rank_begin_init,
    load_settings,
    prepare_process,
    pmi_connect, /* find the launcher, and learn this process's rank */
    scheduled_rank_check,
    injection_prepare, /* from here on, events are logged */
    warn_if_never_restarted,
    engine_startup_open,
    engine_startup_add_transports,
    open_control_socket,
    connect_chapters,     /* before any peer can know this process's address, and send to it */
    address_exchange_run, /* waits for every rank of the world */
    engine_startup_assign_processor,
    ft_events_start, /* from here on, failures are detected */
    enter_job,       /* from here on, a quit, an abort or an exit concerns the other ranks */
    scheduled_rank_watch_calls,
};

static bool has_run;
static int first_error;

int startup_run(void)
{
    if (has_run && first_error)
        return error_detail(first_error, "an earlier attempt to initialize MPI has failed");
    if (has_run)
        return MPI_SUCCESS;
    has_run = true;
    for (size_t i = 0; i < array_length(steps) && !first_error; i++)
        first_error = steps[i]();
    return first_error;
}

bool startup_has_succeeded(void)
{
    return has_run && !first_error;
}
